-- The latest comparisons of a period, without those that were steps of a bisection. Either end of the period
-- may be NULL; '~' sorts after every date.
SELECT id, started, command,
  base.label AS base, base.git_commit AS base_commit,
  head.label AS head, head.git_commit AS head_commit,
  coalesce(verdict, status) AS outcome
FROM runs
JOIN targets AS base ON (base.run_id, base.target_no) = (id, 0)
JOIN targets AS head ON (head.run_id, head.target_no) = (id, 1)
WHERE command IN ('compare', 'gate')
  AND started BETWEEN coalesce(:since, '') AND coalesce(:until, '~')
  AND id NOT IN (SELECT run_id FROM bisection_steps WHERE run_id IS NOT NULL)
ORDER BY started DESC
LIMIT :limit
