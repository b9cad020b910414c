-- The rows of the paired comparisons of two versions of one target, oldest first; see VersionComparison. Those of
-- `track` itself are left out, since they are the series' own points.
SELECT id AS run_id, command, head.name, head.params, cases.name AS case_name, cases.params AS case_params,
  coalesce(head.model_hash, head.model) AS model_key,
  hardware || coalesce(gpus, '') AS machine_key,
  base.git_commit AS base_commit, base.label AS base_label,
  head.git_commit AS head_commit, head.label AS head_label,
  metric, slowdown_pct, low, high
FROM runs
CROSS JOIN comparisons ON comparisons.run_id = id
JOIN cases ON (cases.run_id, cases.case_no) = (id, comparisons.case_no)
JOIN targets AS base ON (base.run_id, base.target_no) = (id, base_target_no)
JOIN targets AS head ON (head.run_id, head.target_no) = (id, head_target_no)
WHERE command NOT IN ('track', 'run', 'import') AND slowdown_pct IS NOT NULL
  AND base.name = head.name AND base.params IS head.params
  AND coalesce(base.model_hash, base.model) IS coalesce(head.model_hash, head.model)
  AND NOT coalesce(base.git_dirty, 0) AND NOT coalesce(head.git_dirty, 0)
ORDER BY started, runs.rowid
