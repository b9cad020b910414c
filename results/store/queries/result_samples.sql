-- One target's samples of a case that is not under load, each after its earlier requests.
SELECT sample_no, attempt_no, step, arrivals, prompt_tokens, cached_tokens, marks AS flags, engine_phases_ns,
  0 AS warmup, 0 AS sliced, 0 AS start_no, 0 AS private_bytes, 0 AS is_last
FROM attempts
WHERE (run_id, case_no, target_no) = (:run_id, :case_no, :target_no) AND step IS NOT NULL
UNION ALL
SELECT sample_no, 0, step, arrivals, prompt_tokens, cached_tokens, marks, engine_phases_ns,
  warmup, sliced, start_no, private_bytes, 1
FROM samples
WHERE (run_id, case_no, target_no) = (:run_id, :case_no, :target_no) AND client_share IS NULL
ORDER BY sample_no, is_last, attempt_no
