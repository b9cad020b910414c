-- The counted samples of a compared case, pair by pair, with the base's before the head's. A sliced case is
-- judged by its sliced requests alone. Rounds under load are left out.
SELECT cases.name AS case_name, sample_no, target_no, arrivals, prompt_tokens, cached_tokens, marks AS flags
FROM samples JOIN cases USING (run_id, case_no)
WHERE run_id = :run_id AND case_no = :case_no
  AND NOT warmup AND sliced = (pairing = 'sliced') AND client_share IS NULL
ORDER BY sample_no, target_no
