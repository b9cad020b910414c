-- Each target of a run that gives points to the history, oldest first; see RunSource. Of `track`, only the
-- head counts, since the base is the reference. Comparisons give no points: their figures come from a few
-- whole requests between the sliced ones.
SELECT run_id, target_no, name, params, command, git_dirty, started, suite, git_commit, engine_version, model,
  coalesce(model_hash, model) AS model_key,
  cpu || coalesce(' with ' || gpus, '') AS machine,
  hardware || coalesce(gpus, '') AS machine_key,
  driver
FROM runs JOIN targets ON run_id = id
WHERE command IN ('run', 'import') OR (command = 'track' AND target_no = 1)
ORDER BY started, runs.rowid, target_no
