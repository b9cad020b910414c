-- The latest comparisons of a period, without those that were steps of a bisection.
SELECT id, started, command, coalesce(verdict, status) AS outcome,
  base.label AS base, base.git_commit AS base_commit, target_label(base.name, base.params) AS base_target,
  head.label AS head, head.git_commit AS head_commit, target_label(head.name, head.params) AS head_target,
  coalesce(base.git_dirty, 0) AS base_dirty, coalesce(head.git_dirty, 0) AS head_dirty
FROM runs
JOIN targets AS base ON (base.run_id, base.target_no) = (id, 0)
JOIN targets AS head ON (head.run_id, head.target_no) = (id, 1)
WHERE command IN ('compare', 'gate') AND id = coalesce(:run_id, id) AND started BETWEEN :since AND :until
  AND id NOT IN (SELECT run_id FROM bisection_steps WHERE run_id IS NOT NULL)
  AND (is_chosen(:targets, base_target) OR is_chosen(:targets, head_target))
  AND EXISTS (SELECT 1 FROM cases WHERE run_id = id AND is_chosen(:cases, name))
ORDER BY started DESC
LIMIT :limit
