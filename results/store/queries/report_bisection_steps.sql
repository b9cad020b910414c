-- The steps of a bisection. A probe runs a fixed number of blocks, so its verdict means nothing.
SELECT base, head, slowdown_pct, low, high, iif(asked_blocks, 'probe', verdict) AS verdict, broken,
  case_name, metric
FROM bisection_steps
WHERE bisection_id = :bisection_id
ORDER BY step_no
