-- The figures that have a value and pass a FigureFilter, whose lists are bound as JSON arrays or as NULL.
-- read_figures.c puts this query before figures_of_run.sql or figures_latest.sql, under the name `matching`.
--
-- SQLite keeps whatever is put in a column, and a user's own statements may have put anything there. So each
-- number is checked to be a finite one, and JSON to be valid.
SELECT
  -- These are the FIGURE_COLUMNS of read_figures.c.
  runs.id AS run,
  runs.started AS started,
  runs.command AS command,
  runs.cpu AS machine,
  targets.label AS target,
  targets.name AS name,
  CASE WHEN json_valid(targets.params) THEN targets.params END AS params,
  targets.model AS model,
  targets.git_commit AS "commit",
  targets.engine_version AS version,
  cases.name AS "case",
  figures.metric AS metric,
  figures.unit AS unit,
  figures.value AS value,
  CASE WHEN figures.low BETWEEN -1e300 AND 1e300 THEN figures.low END AS low,
  CASE WHEN figures.high BETWEEN -1e300 AND 1e300 THEN figures.high END AS high,
  CASE WHEN figures.samples BETWEEN -1e300 AND 1e300 THEN figures.samples END AS samples,
  figures.estimated <> 0 AS estimated,
  runs.command = 'import' OR coalesce((
    SELECT samples.marks & :own_times_flag FROM samples
    WHERE samples.run_id = runs.id AND samples.case_no = figures.case_no
      AND samples.target_no = figures.target_no
    LIMIT 1
  ), 0) AS own_figures,
  cases.pairing AS pairing,
  figures.series AS series,
  -- The rest are for sorting. An import starts when its results were measured, and finishes when it is
  -- stored.
  coalesce(runs.finished, runs.started) AS stored,
  runs.rowid AS run_rowid,
  figures.case_no AS case_no,
  figures.target_no AS target_no,
  figures.rowid AS figure_rowid
FROM runs
JOIN figures ON figures.run_id = runs.id
JOIN cases ON cases.run_id = runs.id AND cases.case_no = figures.case_no
JOIN targets ON targets.run_id = runs.id AND targets.target_no = figures.target_no
WHERE figures.value BETWEEN -1e300 AND 1e300
  AND (:runs IS NULL OR runs.id IN (SELECT value FROM json_each(:runs)))
  AND (:targets IS NULL
    OR targets.label IN (SELECT value FROM json_each(:targets))
    OR targets.name IN (SELECT value FROM json_each(:targets)))
  AND (:cases IS NULL OR cases.name IN (SELECT value FROM json_each(:cases)))
  AND (:metrics IS NULL OR figures.metric IN (SELECT value FROM json_each(:metrics)))
