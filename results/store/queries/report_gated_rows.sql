-- The rows that decided a comparison. The check for broken replies is left out if it passed.
SELECT case_no, name AS case_name, metric, slowdown_pct, low, high, verdict, pairs, pairing
FROM comparisons JOIN cases USING (run_id, case_no)
WHERE run_id = :run_id AND gated AND (metric != 'broken_pct' OR verdict != 'same')
ORDER BY case_no, metric
