#include "results/store/schema.h"

#include "common/util/alloc.h"

/* A released migration is never edited: a change is a new one at the end. docs/store.md describes the
 * tables. */
static const char *const MIGRATIONS[] = {
    "CREATE TABLE runs (\n"
    "  id TEXT PRIMARY KEY, command TEXT NOT NULL, started TEXT NOT NULL, finished TEXT,\n"
    "  status TEXT NOT NULL, error TEXT, verdict TEXT, tokpace_version TEXT NOT NULL,\n"
    "  suite TEXT, suite_text TEXT, seed INTEGER, threshold_pct REAL, budget_s REAL,\n"
    "  hardware TEXT, cpu TEXT, cpu_features TEXT, architecture TEXT, system TEXT,\n"
    "  cpus INTEGER, allowed_cpus INTEGER, cpu_quota REAL, memory_bytes INTEGER, memory_limit_bytes "
    "INTEGER);\n"

    "CREATE TABLE targets (\n"
    "  run_id TEXT NOT NULL REFERENCES runs, target_no INTEGER NOT NULL,\n"
    "  label TEXT NOT NULL, name TEXT NOT NULL, kind TEXT NOT NULL, params TEXT,\n"
    "  build_command TEXT, start_command TEXT, git_commit TEXT, git_parents TEXT, git_dirty INTEGER,\n"
    "  model TEXT, model_hash TEXT, engine TEXT, engine_version TEXT, settings TEXT, log_path TEXT,\n"
    "  PRIMARY KEY (run_id, target_no));\n"

    "CREATE TABLE cases (\n"
    "  run_id TEXT NOT NULL REFERENCES runs, case_no INTEGER NOT NULL,\n"
    "  name TEXT NOT NULL, params TEXT NOT NULL, pairing TEXT, complete INTEGER NOT NULL, elapsed_s REAL,\n"
    "  PRIMARY KEY (run_id, case_no));\n"

    "CREATE TABLE samples (\n"
    "  run_id TEXT NOT NULL, case_no INTEGER NOT NULL, target_no INTEGER NOT NULL, sample_no INTEGER NOT "
    "NULL,\n"
    "  warmup INTEGER NOT NULL, start_no INTEGER, block_no INTEGER, prompt_no INTEGER, sent TEXT,\n"
    "  prompt_tokens INTEGER, tokens INTEGER, ttft_ns INTEGER, e2e_ns INTEGER, arrivals TEXT,\n"
    "  load_ns INTEGER, cpu_ns INTEGER, cpu_window_ns INTEGER, rss_bytes INTEGER,\n"
    "  output_hash TEXT, engine_phases_ns TEXT,\n"
    "  PRIMARY KEY (run_id, case_no, target_no, sample_no),\n"
    "  FOREIGN KEY (run_id, case_no) REFERENCES cases, FOREIGN KEY (run_id, target_no) REFERENCES targets);\n"

    "CREATE TABLE figures (\n"
    "  run_id TEXT NOT NULL, case_no INTEGER NOT NULL, target_no INTEGER NOT NULL, metric TEXT NOT NULL,\n"
    "  series TEXT NOT NULL, unit TEXT NOT NULL, value REAL, low REAL, high REAL, samples INTEGER, absent "
    "TEXT,\n"
    "  PRIMARY KEY (run_id, case_no, target_no, metric),\n"
    "  FOREIGN KEY (run_id, case_no) REFERENCES cases, FOREIGN KEY (run_id, target_no) REFERENCES targets);\n"
    "CREATE INDEX figures_by_series ON figures (series, metric);\n"

    "CREATE TABLE comparisons (\n"
    "  run_id TEXT NOT NULL, case_no INTEGER NOT NULL, metric TEXT NOT NULL,\n"
    "  base_target_no INTEGER NOT NULL, head_target_no INTEGER NOT NULL, gated INTEGER NOT NULL,\n"
    "  slowdown_pct REAL, low REAL, high REAL, verdict TEXT NOT NULL, pairs INTEGER, blocks INTEGER,\n"
    "  PRIMARY KEY (run_id, case_no, metric), FOREIGN KEY (run_id, case_no) REFERENCES cases);\n"

    "CREATE TABLE findings (\n"
    "  run_id TEXT NOT NULL REFERENCES runs, finding_no INTEGER NOT NULL,\n"
    "  code TEXT NOT NULL, evidence TEXT NOT NULL, remedy TEXT NOT NULL,\n"
    "  PRIMARY KEY (run_id, finding_no));\n",

    "ALTER TABLE samples ADD sliced INTEGER NOT NULL DEFAULT 0;\n"
    "ALTER TABLE samples ADD suspended INTEGER NOT NULL DEFAULT 0;\n"
    "ALTER TABLE cases ADD pairing_reason TEXT;\n"
    "ALTER TABLE cases ADD looks INTEGER;\n"
    "ALTER TABLE cases ADD out_of_budget INTEGER;\n"
    "ALTER TABLE cases ADD one_start INTEGER;\n"
    "ALTER TABLE comparisons ADD threshold_pct REAL;\n"
    "UPDATE comparisons SET threshold_pct = (SELECT threshold_pct FROM runs WHERE id = run_id);\n",

    "CREATE TABLE bisections (\n"
    "  id TEXT PRIMARY KEY, question TEXT NOT NULL, good TEXT NOT NULL, bad TEXT NOT NULL,\n"
    "  started TEXT NOT NULL, finished TEXT, result TEXT);\n"

    "CREATE TABLE bisection_steps (\n"
    "  bisection_id TEXT NOT NULL REFERENCES bisections, step_no INTEGER NOT NULL, run_id TEXT,\n"
    "  base TEXT NOT NULL, head TEXT NOT NULL, asked_blocks INTEGER NOT NULL,\n"
    "  broken TEXT, failure TEXT, verdict TEXT, case_name TEXT, metric TEXT,\n"
    "  slowdown_pct REAL, low REAL, high REAL, spread REAL, blocks INTEGER,\n"
    "  builds INTEGER, build_s REAL, measure_s REAL,\n"
    "  PRIMARY KEY (bisection_id, step_no));\n"

    "CREATE TABLE tracked (\n"
    "  series TEXT NOT NULL, version TEXT NOT NULL, metric TEXT NOT NULL, case_name TEXT NOT NULL,\n"
    "  reference TEXT NOT NULL, run_id TEXT NOT NULL REFERENCES runs,\n"
    "  value REAL, ratio REAL NOT NULL, low REAL, high REAL,\n"
    "  PRIMARY KEY (series, version, metric));\n",

    "ALTER TABLE samples ADD marks INTEGER NOT NULL DEFAULT 0;\n"
    "ALTER TABLE samples ADD cached_tokens INTEGER;\n"
    "ALTER TABLE samples ADD engine_counters TEXT;\n"
    "ALTER TABLE samples ADD client_share REAL;\n"
    "ALTER TABLE cases ADD interleaved INTEGER NOT NULL DEFAULT 0;\n"
    "ALTER TABLE figures ADD estimated INTEGER NOT NULL DEFAULT 0;\n"

    "CREATE TABLE attempts (\n"
    "  run_id TEXT NOT NULL, case_no INTEGER NOT NULL, target_no INTEGER NOT NULL,\n"
    "  sample_no INTEGER NOT NULL, attempt_no INTEGER NOT NULL,\n"
    "  due_ns INTEGER NOT NULL, late_ns INTEGER NOT NULL, failure TEXT, marks INTEGER NOT NULL,\n"
    "  prompt_tokens INTEGER, cached_tokens INTEGER, tokens INTEGER, arrivals TEXT,\n"
    "  PRIMARY KEY (run_id, case_no, target_no, sample_no, attempt_no),\n"
    "  FOREIGN KEY (run_id, case_no, target_no, sample_no) REFERENCES samples);\n"

    "ALTER TABLE samples ADD telemetry TEXT;\n"

    "CREATE TABLE sensors (\n"
    "  run_id TEXT NOT NULL REFERENCES runs, sensor_no INTEGER NOT NULL,\n"
    "  name TEXT NOT NULL, device_id TEXT, idle_util_pct REAL, PRIMARY KEY (run_id, sensor_no));\n"

    "CREATE TABLE timeline (\n"
    "  run_id TEXT NOT NULL, sensor_no INTEGER NOT NULL, channel TEXT NOT NULL, pid INTEGER NOT NULL,\n"
    "  points TEXT NOT NULL, FOREIGN KEY (run_id, sensor_no) REFERENCES sensors);\n"
    "CREATE INDEX timeline_by_run ON timeline (run_id);\n",

    "CREATE TABLE outcomes (\n"
    "  id TEXT PRIMARY KEY, command TEXT NOT NULL, started TEXT NOT NULL,\n"
    "  job TEXT, shard INTEGER, shards INTEGER, accepted TEXT, result TEXT);\n"

    "CREATE TABLE marks (\n"
    "  target TEXT NOT NULL, case_name TEXT NOT NULL, metric TEXT NOT NULL, version TEXT NOT NULL,\n"
    "  drift INTEGER NOT NULL, marked TEXT NOT NULL, kind TEXT NOT NULL, note TEXT,\n"
    "  PRIMARY KEY (target, case_name, metric, version, drift, marked));\n"

    "ALTER TABLE findings ADD cause INTEGER NOT NULL DEFAULT 0;\n"
    "ALTER TABLE findings ADD proven INTEGER NOT NULL DEFAULT 1;\n"
    "ALTER TABLE findings ADD cost_pct REAL;\n"

    "ALTER TABLE runs ADD gpus TEXT;\n"
    "ALTER TABLE runs ADD driver TEXT;\n"
    "UPDATE runs SET gpus = (SELECT group_concat(name, ', ') FROM sensors\n"
    "  WHERE run_id = runs.id AND sensor_no > 0);\n"

    "CREATE VIEW measurements AS SELECT runs.id AS run_id, started, command, cpu, gpus, driver,\n"
    "  label AS target, git_commit, git_dirty, engine_version, model, cases.name AS case_name,\n"
    "  metric, value, low, high, unit, samples, series\n"
    "  FROM figures JOIN cases USING (run_id, case_no) JOIN targets USING (run_id, target_no)\n"
    "  JOIN runs ON runs.id = figures.run_id WHERE value IS NOT NULL;\n"

    "CREATE VIEW verdicts AS SELECT runs.id AS run_id, started, command, base.label AS base,\n"
    "  base.git_commit AS base_commit, head.label AS head, head.git_commit AS head_commit,\n"
    "  cases.name AS case_name, metric, gated, slowdown_pct, low, high, comparisons.threshold_pct,\n"
    "  comparisons.verdict, pairing, pairs\n"
    "  FROM comparisons JOIN cases USING (run_id, case_no) JOIN runs ON runs.id = comparisons.run_id\n"
    "  JOIN targets AS base ON (base.run_id, base.target_no) = (runs.id, base_target_no)\n"
    "  JOIN targets AS head ON (head.run_id, head.target_no) = (runs.id, head_target_no);\n"

    "CREATE VIEW ratios AS SELECT version, started, label AS target, model, case_name, metric,\n"
    "  value, ratio, low, high, origin, series, tracked.run_id\n"
    "  FROM tracked JOIN runs ON runs.id = tracked.run_id\n"
    "  JOIN targets ON (targets.run_id, target_no) = (runs.id, 1);\n"

    "ALTER TABLE tracked ADD origin TEXT;\n"
    "UPDATE tracked SET origin = (SELECT reference FROM tracked AS first\n"
    "  WHERE first.series = tracked.series ORDER BY rowid LIMIT 1);\n",

    "ALTER TABLE samples ADD first_request_ns INTEGER;\n"
    "ALTER TABLE samples ADD private_bytes INTEGER;\n"
    "ALTER TABLE samples ADD output_text TEXT;\n"
    "ALTER TABLE samples ADD output_bytes INTEGER;\n"
    "ALTER TABLE samples ADD output_fault TEXT;\n"
    "ALTER TABLE samples ADD logprobs TEXT;\n"
    "ALTER TABLE attempts ADD output_bytes INTEGER;\n"
    "ALTER TABLE attempts ADD output_fault TEXT;\n"
    "ALTER TABLE cases ADD overtime INTEGER;\n",
};

const Schema STORE_SCHEMA = {MIGRATIONS, COUNT_OF(MIGRATIONS)};
