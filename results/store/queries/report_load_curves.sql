-- Throughput and latency at each load, from the latest three runs of a period that tried several loads. Either
-- end of the period may be NULL; '~' sorts after every date.
WITH
-- Only these runs are searched, so that a large store stays quick.
candidates AS (
  SELECT id, started FROM runs
  WHERE command IN ('run', 'import', 'capacity')
    AND started BETWEEN coalesce(:since, '') AND coalesce(:until, '~')
    AND EXISTS (SELECT 1 FROM cases WHERE run_id = id AND name GLOB '*@[cr][0-9]*')
  ORDER BY started DESC
  LIMIT 50
),
points AS (
  SELECT latency.metric AS metric, id AS run_id, started, total.value AS throughput,
    latency.value AS value,
    iif(json_extract(cases.params, '$.rate') IS NULL, 'c', 'r') AS kind,
    coalesce(json_extract(cases.params, '$.rate'), json_extract(cases.params, '$.concurrency')) AS load,
    -- A curve is named by its target and its case, without the load.
    label || ' ' || substr(cases.name, 1, instr(cases.name, '@') - 1)
      || substr(cases.name, instr(cases.name || ':', ':')) AS curve
  FROM candidates
  JOIN figures AS total ON total.run_id = id AND total.metric = 'total_tps'
  JOIN figures AS latency USING (run_id, case_no, target_no)
  JOIN cases USING (run_id, case_no)
  JOIN targets USING (run_id, target_no)
  WHERE latency.metric IN ('e2e_ms', 'ttft_p90_ms') AND latency.value > 0 AND total.value > 0
    AND load IS NOT NULL
),
-- A curve needs two points.
curves AS (
  SELECT metric, run_id, started, curve, kind FROM points
  GROUP BY metric, run_id, curve, kind
  HAVING count(DISTINCT load) > 1
)
SELECT metric, run_id, points.started AS started, '@' || kind || ' of ' || curve AS curve, kind, load, throughput,
  value
FROM points JOIN curves USING (metric, run_id, curve, kind)
WHERE run_id IN (SELECT run_id FROM curves GROUP BY run_id ORDER BY started DESC LIMIT 3)
ORDER BY points.started DESC, run_id, metric, points.curve, kind, load
