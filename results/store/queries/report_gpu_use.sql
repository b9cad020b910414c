-- How busy each GPU was in a part of a run. A reading is placed at the middle of the time that it covers.
SELECT sensor_no, name,
  (json_extract(value, '$[0]') + json_extract(value, '$[1]')) / 2.0 AS at_ms,
  json_extract(value, '$[2]') AS busy_pct
FROM timeline JOIN sensors USING (run_id, sensor_no), json_each(points)
WHERE run_id = :run_id AND channel = 'gpu_util_pct' AND pid = 0 AND at_ms BETWEEN :from_ms AND :to_ms
ORDER BY sensor_no, at_ms
