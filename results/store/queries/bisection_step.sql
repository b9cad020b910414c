-- A stored step of a bisection, if it answers the same question as the one that is being asked.
SELECT broken, failure, verdict, case_name, metric, slowdown_pct, low, high, spread, blocks,
  builds, build_s, measure_s, needed_s, all_rows
FROM bisection_steps
WHERE bisection_id = :bisection_id AND step_no = :step_no
  AND base = :base AND head = :head AND asked_blocks = :asked_blocks
