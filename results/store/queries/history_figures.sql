-- The points that `run` and `import` stored. :metrics holds the names of the wanted metrics. CROSS JOIN makes
-- SQLite go through the runs first, and so skip the figures of comparisons.
SELECT run_id, target_no, series, metric, value, low, high, case_no
FROM runs CROSS JOIN figures ON run_id = id
WHERE command IN ('run', 'import') AND instr(:metrics, metric) AND value IS NOT NULL
