-- The steps of a bisection. A probe runs a fixed number of blocks, so its verdict means nothing.
SELECT step_no, run_id, base, head, slowdown_pct, low, high, iif(asked_blocks, 'probe', verdict) AS verdict, broken,
  case_name, metric, run_id IN (SELECT run_id FROM profiles) AS profiled
FROM bisection_steps
WHERE bisection_id = :bisection_id AND (broken IS NOT NULL OR is_chosen(:cases, case_name))
ORDER BY step_no
