-- The points that `track` stored. :metrics holds the names of the wanted metrics.
SELECT run_id, 1 AS target_no, series, metric, ratio, low, high, case_name, coalesce(origin, '') AS origin,
  version, value
FROM tracked
WHERE instr(:metrics, metric)
