-- The latest runs of a period that recorded a GPU's use, with the first counted request of the chosen targets and
-- cases: its time from the start of the run, its target and its case.
SELECT id, started, command, min((julianday(sent) - julianday(started)) * 86400000) AS first_request_ms,
  target_label(targets.name, targets.params) AS target, cases.name AS case_name
FROM (
  SELECT id, started, command FROM runs
  WHERE gpus IS NOT NULL AND id = coalesce(:run_id, id) AND started BETWEEN :since AND :until
    AND EXISTS (SELECT 1 FROM timeline WHERE run_id = id AND channel = 'gpu_util_pct')
    AND EXISTS (SELECT 1 FROM targets WHERE run_id = id AND is_chosen(:targets, target_label(name, params)))
    AND EXISTS (SELECT 1 FROM cases WHERE run_id = id AND is_chosen(:cases, name))
  ORDER BY started DESC
  LIMIT :limit
)
JOIN samples ON samples.run_id = id
JOIN cases USING (run_id, case_no)
JOIN targets USING (run_id, target_no)
WHERE NOT warmup AND is_chosen(:targets, target) AND is_chosen(:cases, case_name)
GROUP BY id
ORDER BY started DESC
