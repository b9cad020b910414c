-- The findings of a run, with the largest cause first. A cause of unknown size ranks as 50% if it is proven,
-- and otherwise as 25%.
SELECT code, evidence, remedy, cause, tip, about, proven, cost_pct, case_name, metric, share_pct, unexplained_pct
FROM findings
WHERE run_id = :run_id AND (case_name IS NULL OR is_chosen(:cases, case_name))
ORDER BY cause DESC, coalesce(share_pct, cost_pct, 25 + 25 * proven) DESC
