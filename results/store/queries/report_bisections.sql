-- The latest bisections of a period. Only the runs of their steps say which target they were of.
SELECT id, started, good, bad, result, (
  SELECT target_label(name, params) FROM bisection_steps JOIN targets USING (run_id)
  WHERE bisection_id = id ORDER BY step_no LIMIT 1
) AS target
FROM bisections
WHERE started BETWEEN :since AND :until AND is_chosen(:targets, target)
  AND (:cases IS NULL
    OR EXISTS (SELECT 1 FROM bisection_steps WHERE bisection_id = id AND is_chosen(:cases, case_name)))
ORDER BY started DESC
LIMIT :limit
