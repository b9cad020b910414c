-- The causes of a run's slowdown, the costliest first. A cause of unknown cost ranks as 50% if it is proven,
-- and otherwise as 25%.
SELECT code, evidence, remedy, proven, cost_pct
FROM findings
WHERE run_id = :run_id AND cause
ORDER BY coalesce(cost_pct, 25 + 25 * proven) DESC
