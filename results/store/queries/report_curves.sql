-- Speed against one :axis, which is 'depth', 'threads', 'concurrency' or 'rate', from the latest two runs of
-- a period that swept that axis. Either end of the period may be NULL; '~' sorts after every date.
WITH
-- Only these runs are searched, so that a large store stays quick.
candidates AS (
  SELECT id, started FROM runs
  WHERE command IN ('run', 'import')
    AND started BETWEEN coalesce(:since, '') AND coalesce(:until, '~')
    AND CASE :axis
      WHEN 'threads' THEN
        EXISTS (SELECT 1 FROM targets WHERE run_id = id AND target_no > 0 AND params LIKE '%threads%')
      -- A case's name has @d, @c or @r, after the axis's first letter.
      ELSE EXISTS (SELECT 1 FROM cases WHERE run_id = id AND name LIKE '%@' || substr(:axis, 1, 1) || '%')
    END
  ORDER BY started DESC
  LIMIT 50
),
points AS (
  SELECT metric, id AS run_id, started, value, low, high,
    -- A curve is named by its target and its case, without the part that is swept.
    CASE :axis
      WHEN 'threads' THEN
        targets.name
        || coalesce((SELECT group_concat(',' || key || '=' || value, '')
                     FROM json_each(targets.params) WHERE key != 'threads'), '')
        || ' ' || cases.name
      ELSE
        label || ' '
        || substr(cases.name, 1, min(instr(cases.name || '@', '@'), instr(cases.name || ':', ':')) - 1)
        || substr(cases.name, instr(cases.name || ':', ':'))
    END AS curve,
    CASE :axis
      WHEN 'threads' THEN json_extract(targets.params, '$.threads')
      WHEN 'depth' THEN iif(cases.name GLOB '*@[cr]*', NULL, json_extract(cases.params, '$.context_tokens'))
      ELSE json_extract(cases.params, '$.' || :axis)
    END AS x
  FROM candidates
  JOIN figures ON figures.run_id = id
  JOIN cases USING (run_id, case_no)
  JOIN targets USING (run_id, target_no)
  WHERE value IS NOT NULL AND x IS NOT NULL
    AND iif(:axis IN ('depth', 'threads'),
            metric IN ('prompt_tps', 'gen_tps'),
            metric IN ('total_tps', 'ttft_p90_ms'))
),
-- A curve needs two points.
curves AS (
  SELECT metric, run_id, started, curve FROM points
  GROUP BY metric, run_id, curve
  HAVING count(DISTINCT x) > 1
)
SELECT metric, run_id, points.started AS started, curve, x, value, low, high
FROM points JOIN curves USING (metric, run_id, curve)
WHERE run_id IN (SELECT run_id FROM curves GROUP BY run_id ORDER BY started DESC LIMIT 2)
ORDER BY points.started DESC, run_id, metric, curve, x
