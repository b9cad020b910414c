-- The points of a run's curves over one :view, which is 'depth', 'threads', 'concurrency' or 'rate'; or, for
-- 'throughput', of its latency against throughput at each load.
WITH
-- The sides of a comparison have the values that its table shows, and no intervals of their own.
levels AS (
  SELECT run_id, case_no, target_no, metric,
    coalesce(iif(target_no = base_target_no, base_value, head_value), value) AS value,
    iif(base_value IS NULL, figures.low, NULL) AS low, iif(base_value IS NULL, figures.high, NULL) AS high
  FROM figures LEFT JOIN comparisons USING (run_id, case_no, metric)
  WHERE run_id = :run_id
),
points AS (
  SELECT metric, value, low, high, target_no, cases.name AS case_name,
    target_label(targets.name, targets.params) AS target,
    iif(cases.name GLOB '*@r[0-9]*', 'r', 'c') AS load_kind,
    coalesce(json_extract(cases.params, '$.rate'), json_extract(cases.params, '$.concurrency')) AS load,
    -- A curve is named by its target and its case, without the part that is swept.
    CASE :view
      WHEN 'threads' THEN
        targets.name
        || coalesce((SELECT group_concat(',' || key || '=' || value, '')
                     FROM json_each(targets.params) WHERE key != 'threads'), '')
        || ' ' || cases.name
      ELSE
        label || ' '
        || substr(cases.name, 1, min(instr(cases.name || '@', '@'), instr(cases.name || ':', ':')) - 1)
        || iif(:view != 'throughput', '', iif(cases.name GLOB '*@r[0-9]*', '@rN', '@cN'))
        || substr(cases.name, instr(cases.name || ':', ':'))
    END AS curve,
    CASE :view
      WHEN 'threads' THEN json_extract(targets.params, '$.threads')
      WHEN 'depth' THEN iif(instr(cases.name, '@d'), CAST(substr(cases.name, instr(cases.name, '@d') + 2) AS INTEGER), 0)
      WHEN 'throughput' THEN (
        SELECT total.value FROM levels AS total
        WHERE (total.case_no, total.target_no, total.metric) = (levels.case_no, levels.target_no, 'total_tps')
      )
      ELSE json_extract(cases.params, '$.' || :view)
    END AS x
  FROM levels
  JOIN cases USING (run_id, case_no)
  JOIN targets USING (run_id, target_no)
  WHERE value > 0 AND x IS NOT NULL AND is_chosen(:cases, case_name) AND is_chosen(:targets, target)
    AND CASE
      WHEN :view IN ('depth', 'threads') THEN metric IN ('prompt_tps', 'gen_tps')
      WHEN :view = 'throughput' THEN metric IN ('e2e_ms', 'ttft_p90_ms')
      ELSE metric = 'total_tps'
    END
),
-- A curve needs two points.
curves AS (SELECT metric, curve FROM points GROUP BY metric, curve HAVING count(DISTINCT x) > 1)
SELECT metric, curve, target, case_name, x, value, low, high, load_kind, load
FROM points JOIN curves USING (metric, curve)
ORDER BY metric, min(target_no) OVER (PARTITION BY curve), curve, iif(:view = 'throughput', load, x)
