-- The latest three runs of a period that recorded a GPU's use, with the time from the start of each until its
-- first counted request. Either end of the period may be NULL; '~' sorts after every date.
SELECT id, started, (
  SELECT min((julianday(sent) - julianday(started)) * 86400000) FROM samples WHERE run_id = id AND NOT warmup
) AS first_request_ms
FROM runs
WHERE gpus IS NOT NULL
  AND started BETWEEN coalesce(:since, '') AND coalesce(:until, '~')
  AND EXISTS (SELECT 1 FROM timeline WHERE run_id = id AND channel = 'gpu_util_pct')
ORDER BY started DESC
LIMIT 3
