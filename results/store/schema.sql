-- The store at format 5, the first that was released. The files in migrations/ add the later formats.
--
-- Never change what this file creates: released stores have exactly these columns in exactly this order, and
-- `merge` copies rows by position. docs/internals/store.md describes the tables for users.
--
-- Times of day are ISO 8601 text in UTC. A column named *_no counts from 0 within its parent row. `low` and
-- `high` are the ends of the interval around the value beside them.

-- One row for each command that measured or imported something.
CREATE TABLE runs (
  id TEXT PRIMARY KEY,
  command TEXT NOT NULL,
  started TEXT NOT NULL,
  finished TEXT,
  status TEXT NOT NULL, -- running, complete, failed or interrupted
  error TEXT,
  verdict TEXT,
  tokpace_version TEXT NOT NULL,
  suite TEXT,
  suite_text TEXT,
  seed INTEGER,
  threshold_pct REAL,
  budget_s REAL,
  hardware TEXT, -- a hash; see keys.h
  cpu TEXT,
  cpu_features TEXT,
  architecture TEXT,
  system TEXT,
  cpus INTEGER,
  allowed_cpus INTEGER,
  cpu_quota REAL,
  memory_bytes INTEGER,
  memory_limit_bytes INTEGER,
  gpus TEXT,
  driver TEXT -- of the GPUs
);

-- What a run measured. In a comparison, target 0 is the base and target 1 the head.
CREATE TABLE targets (
  run_id TEXT NOT NULL REFERENCES runs,
  target_no INTEGER NOT NULL,
  label TEXT NOT NULL, -- as the user wrote it
  name TEXT NOT NULL,
  kind TEXT NOT NULL,
  params TEXT, -- JSON, as requested
  build_command TEXT,
  start_command TEXT,
  git_commit TEXT,
  git_parents TEXT,
  git_dirty INTEGER,
  model TEXT,
  model_hash TEXT,
  engine TEXT,
  engine_version TEXT,
  settings TEXT, -- JSON, as the target reported them
  log_path TEXT,
  PRIMARY KEY (run_id, target_no)
);

-- The cases of a run. `pairing`, `pairing_reason`, `looks`, `out_of_budget` and `one_start` say how a
-- comparison was made; see Method in results/record/run.h. `looks` is the most interim analyses allowed.
CREATE TABLE cases (
  run_id TEXT NOT NULL REFERENCES runs,
  case_no INTEGER NOT NULL,
  name TEXT NOT NULL,
  params TEXT NOT NULL, -- JSON
  pairing TEXT,
  complete INTEGER NOT NULL,
  elapsed_s REAL,
  pairing_reason TEXT,
  looks INTEGER,
  out_of_budget INTEGER,
  one_start INTEGER,
  interleaved INTEGER NOT NULL DEFAULT 0,
  PRIMARY KEY (run_id, case_no)
);

-- The raw record of one request, or of one round of requests under load; see results/record/sample.h. The
-- base's and the head's samples with the same sample_no are a pair.
CREATE TABLE samples (
  run_id TEXT NOT NULL,
  case_no INTEGER NOT NULL,
  target_no INTEGER NOT NULL,
  sample_no INTEGER NOT NULL,
  warmup INTEGER NOT NULL,
  start_no INTEGER,
  block_no INTEGER,
  prompt_no INTEGER,
  sent TEXT,
  prompt_tokens INTEGER,
  tokens INTEGER,
  ttft_ns INTEGER,
  e2e_ns INTEGER,
  arrivals TEXT, -- JSON: [[ns, tokens], ...]
  load_ns INTEGER,
  cpu_ns INTEGER,
  cpu_window_ns INTEGER,
  rss_bytes INTEGER,
  output_hash TEXT,
  engine_phases_ns TEXT, -- JSON
  sliced INTEGER NOT NULL DEFAULT 0,
  suspended INTEGER NOT NULL DEFAULT 0,
  marks INTEGER NOT NULL DEFAULT 0, -- the sum of its SAMPLE_* flags
  cached_tokens INTEGER,
  engine_counters TEXT, -- JSON
  client_share REAL, -- NULL unless it is a round
  telemetry TEXT, -- JSON
  PRIMARY KEY (run_id, case_no, target_no, sample_no),
  FOREIGN KEY (run_id, case_no) REFERENCES cases,
  FOREIGN KEY (run_id, target_no) REFERENCES targets
);

-- The single requests of a round.
CREATE TABLE attempts (
  run_id TEXT NOT NULL,
  case_no INTEGER NOT NULL,
  target_no INTEGER NOT NULL,
  sample_no INTEGER NOT NULL,
  attempt_no INTEGER NOT NULL,
  due_ns INTEGER NOT NULL,
  late_ns INTEGER NOT NULL,
  failure TEXT,
  marks INTEGER NOT NULL,
  prompt_tokens INTEGER,
  cached_tokens INTEGER,
  tokens INTEGER,
  arrivals TEXT,
  PRIMARY KEY (run_id, case_no, target_no, sample_no, attempt_no),
  FOREIGN KEY (run_id, case_no, target_no, sample_no) REFERENCES samples
);

-- One metric over the samples of one case and target. An imported run has figures and no samples.
CREATE TABLE figures (
  run_id TEXT NOT NULL,
  case_no INTEGER NOT NULL,
  target_no INTEGER NOT NULL,
  metric TEXT NOT NULL,
  series TEXT NOT NULL, -- a hash; see keys.h
  unit TEXT NOT NULL,
  value REAL,
  low REAL,
  high REAL,
  samples INTEGER,
  absent TEXT, -- why there is no value
  estimated INTEGER NOT NULL DEFAULT 0,
  PRIMARY KEY (run_id, case_no, target_no, metric),
  FOREIGN KEY (run_id, case_no) REFERENCES cases,
  FOREIGN KEY (run_id, target_no) REFERENCES targets
);
CREATE INDEX figures_by_series ON figures (series, metric);

-- One metric of one case, compared between the base and the head.
CREATE TABLE comparisons (
  run_id TEXT NOT NULL,
  case_no INTEGER NOT NULL,
  metric TEXT NOT NULL,
  base_target_no INTEGER NOT NULL,
  head_target_no INTEGER NOT NULL,
  gated INTEGER NOT NULL,
  slowdown_pct REAL,
  low REAL,
  high REAL,
  verdict TEXT NOT NULL,
  pairs INTEGER,
  blocks INTEGER,
  threshold_pct REAL,
  PRIMARY KEY (run_id, case_no, metric),
  FOREIGN KEY (run_id, case_no) REFERENCES cases
);

-- A warning about a run, or a cause of its slowdown.
CREATE TABLE findings (
  run_id TEXT NOT NULL REFERENCES runs,
  finding_no INTEGER NOT NULL,
  code TEXT NOT NULL,
  evidence TEXT NOT NULL,
  remedy TEXT NOT NULL,
  cause INTEGER NOT NULL DEFAULT 0,
  proven INTEGER NOT NULL DEFAULT 1,
  cost_pct REAL,
  PRIMARY KEY (run_id, finding_no)
);

-- The sources of a run's telemetry: the host, and each GPU.
CREATE TABLE sensors (
  run_id TEXT NOT NULL REFERENCES runs,
  sensor_no INTEGER NOT NULL,
  name TEXT NOT NULL,
  device_id TEXT,
  idle_util_pct REAL,
  PRIMARY KEY (run_id, sensor_no)
);

-- The readings of one channel of one sensor. Each saved case adds a row, so the table has no key.
CREATE TABLE timeline (
  run_id TEXT NOT NULL,
  sensor_no INTEGER NOT NULL,
  channel TEXT NOT NULL,
  pid INTEGER NOT NULL, -- 0 for the whole device
  points TEXT NOT NULL, -- JSON: [[from_ms, to_ms, value], ...]
  FOREIGN KEY (run_id, sensor_no) REFERENCES sensors
);
CREATE INDEX timeline_by_run ON timeline (run_id);

-- A later `bisect` with the same `question` resumes a bisection that is not finished.
CREATE TABLE bisections (
  id TEXT PRIMARY KEY,
  question TEXT NOT NULL,
  good TEXT NOT NULL,
  bad TEXT NOT NULL,
  started TEXT NOT NULL,
  finished TEXT,
  result TEXT -- JSON
);

-- One comparison of two versions within a bisection; see BisectStep in results/record/bisection.h.
CREATE TABLE bisection_steps (
  bisection_id TEXT NOT NULL REFERENCES bisections,
  step_no INTEGER NOT NULL,
  run_id TEXT,
  base TEXT NOT NULL,
  head TEXT NOT NULL,
  asked_blocks INTEGER NOT NULL, -- 0 to measure until a verdict
  broken TEXT, -- base, head or NULL
  failure TEXT,
  verdict TEXT,
  case_name TEXT,
  metric TEXT,
  slowdown_pct REAL,
  low REAL,
  high REAL,
  spread REAL,
  blocks INTEGER,
  builds INTEGER,
  build_s REAL,
  measure_s REAL,
  PRIMARY KEY (bisection_id, step_no)
);

-- One metric of a version that `track` measured beside `reference`. The ratio is the version's cost over
-- that of `origin`, the first reference of the series.
CREATE TABLE tracked (
  series TEXT NOT NULL,
  version TEXT NOT NULL,
  metric TEXT NOT NULL,
  case_name TEXT NOT NULL,
  reference TEXT NOT NULL,
  run_id TEXT NOT NULL REFERENCES runs,
  value REAL,
  ratio REAL NOT NULL,
  low REAL,
  high REAL,
  origin TEXT,
  PRIMARY KEY (series, version, metric)
);

-- How a gate, or one shard of a job, ended. The result is NULL if tokpace was killed first.
CREATE TABLE outcomes (
  id TEXT PRIMARY KEY,
  command TEXT NOT NULL,
  started TEXT NOT NULL,
  job TEXT,
  shard INTEGER, -- from 1
  shards INTEGER,
  accepted TEXT, -- the reason for accepting a slowdown
  result TEXT -- JSON
);

-- A user's note on a change in the history. The latest mark of a change counts.
CREATE TABLE marks (
  target TEXT NOT NULL,
  case_name TEXT NOT NULL,
  metric TEXT NOT NULL,
  version TEXT NOT NULL,
  drift INTEGER NOT NULL,
  marked TEXT NOT NULL, -- when
  kind TEXT NOT NULL, -- accepted, noise or open
  note TEXT,
  PRIMARY KEY (target, case_name, metric, version, drift, marked)
);

-- The views are for users' own queries, and their columns are a promise; see docs/internals/store.md.

CREATE VIEW measurements AS
SELECT runs.id AS run_id, started, command, cpu, gpus, driver,
  label AS target, git_commit, git_dirty, engine_version, model, cases.name AS case_name,
  metric, value, low, high, unit, samples, series
FROM figures
JOIN cases USING (run_id, case_no)
JOIN targets USING (run_id, target_no)
JOIN runs ON runs.id = figures.run_id
WHERE value IS NOT NULL;

CREATE VIEW verdicts AS
SELECT runs.id AS run_id, started, command,
  base.label AS base, base.git_commit AS base_commit, head.label AS head, head.git_commit AS head_commit,
  cases.name AS case_name, metric, gated, slowdown_pct, low, high, comparisons.threshold_pct,
  comparisons.verdict, pairing, pairs
FROM comparisons
JOIN cases USING (run_id, case_no)
JOIN runs ON runs.id = comparisons.run_id
JOIN targets AS base ON (base.run_id, base.target_no) = (runs.id, base_target_no)
JOIN targets AS head ON (head.run_id, head.target_no) = (runs.id, head_target_no);

CREATE VIEW ratios AS
SELECT version, started, label AS target, model, case_name, metric,
  value, ratio, low, high, origin, series, tracked.run_id
FROM tracked
JOIN runs ON runs.id = tracked.run_id
JOIN targets ON (targets.run_id, target_no) = (runs.id, 1);
