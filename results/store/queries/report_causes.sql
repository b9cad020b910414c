-- The causes of a run's slowdown, the largest first. A cause of unknown size ranks as 50% if it is proven,
-- and otherwise as 25%.
SELECT code, evidence, remedy, proven, cost_pct, case_name, metric, share_pct, unexplained_pct
FROM findings
WHERE run_id = :run_id AND cause
ORDER BY coalesce(share_pct, cost_pct, 25 + 25 * proven) DESC
