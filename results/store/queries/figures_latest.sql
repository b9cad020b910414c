-- The last stored figure of each target, model, case and metric. If the filter names no runs, only the last
-- run that has any figure counts. `matching` is figures_matching.sql.
SELECT * FROM matching
WHERE figure_rowid IN (
  SELECT figure_rowid FROM (
    SELECT figure_rowid, row_number() OVER (
      PARTITION BY name, params, model, "case", metric
      ORDER BY stored DESC, run_rowid DESC, target_no DESC, case_no DESC
    ) AS recency
    FROM matching
    WHERE :runs IS NOT NULL OR run = (SELECT run FROM matching ORDER BY stored DESC, run_rowid DESC LIMIT 1)
  )
  WHERE recency = 1
)
ORDER BY name, params, model, "case", metric
