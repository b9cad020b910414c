-- Format 6 stores what the guards judge: the first request after a start, growth of memory, and the replies.
ALTER TABLE samples ADD first_request_ns INTEGER;
ALTER TABLE samples ADD private_bytes INTEGER;
ALTER TABLE samples ADD output_text TEXT;
ALTER TABLE samples ADD output_bytes INTEGER;
ALTER TABLE samples ADD output_fault TEXT;
ALTER TABLE samples ADD logprobs TEXT;
ALTER TABLE attempts ADD output_bytes INTEGER;
ALTER TABLE attempts ADD output_fault TEXT;

-- One row for each search of `capacity`. `low` is the highest rate that is proven to meet the goals, and `high` the
-- lowest that is proven not to, in requests a second. Either may be NULL.
CREATE TABLE capacities (
  run_id TEXT NOT NULL,
  search_no INTEGER NOT NULL,
  target_no INTEGER NOT NULL,
  case_name TEXT NOT NULL, -- without a load
  goal_ttft_s REAL NOT NULL,
  goal_gap_s REAL NOT NULL,
  attainment_pct REAL NOT NULL,
  low REAL,
  high REAL,
  ending TEXT NOT NULL,
  rates TEXT NOT NULL, -- JSON: each rate that was tried, with its verdict
  PRIMARY KEY (run_id, search_no),
  FOREIGN KEY (run_id, target_no) REFERENCES targets
);

-- Whether a comparison ran past its budget because a large slowdown was not yet ruled out.
ALTER TABLE cases ADD overtime INTEGER;

-- In a comparison, `about` is 'difference' or 'both'. A cause there accounts for `share_pct` of the difference in one
-- metric of one case, and all the causes leave `unexplained_pct` of it.
ALTER TABLE findings ADD about TEXT;
ALTER TABLE findings ADD tip INTEGER;
ALTER TABLE findings ADD case_name TEXT;
ALTER TABLE findings ADD metric TEXT;
ALTER TABLE findings ADD share_pct REAL;
ALTER TABLE findings ADD unexplained_pct REAL;

-- The earlier requests of a sample, such as the turns of a conversation, are rows of attempts too. `step` names a
-- request's place among them. `valid` says whether a reply follows its schema or makes a well-formed tool call.
ALTER TABLE samples ADD step TEXT;
ALTER TABLE samples ADD valid INTEGER;
ALTER TABLE samples ADD drafted_tokens INTEGER;
ALTER TABLE samples ADD accepted_tokens INTEGER;
ALTER TABLE attempts ADD step TEXT;
ALTER TABLE attempts ADD valid INTEGER;
ALTER TABLE attempts ADD engine_phases_ns TEXT;

-- What a run's paired profile found: a JSON object with "functions", "waits" and "profile_notes", as in the
-- output of `compare`.
CREATE TABLE profiles (
  run_id TEXT NOT NULL PRIMARY KEY REFERENCES runs,
  result TEXT NOT NULL
);

-- The profile itself, for one phase of one case. `stacks` has a line for each call stack: its frames joined with
-- ';', and then base's and head's nanoseconds for a token, each after a space.
CREATE TABLE profile_stacks (
  run_id TEXT NOT NULL REFERENCES runs,
  case_name TEXT NOT NULL,
  phase TEXT NOT NULL,
  blocks INTEGER NOT NULL,
  stacks TEXT NOT NULL,
  PRIMARY KEY (run_id, case_name, phase)
);

-- `needed_s` is the budget that should give an unsure step a verdict, or NULL if none would. `all_rows` is JSON, with
-- every gated row of the step that compared the two ends.
ALTER TABLE bisection_steps ADD needed_s REAL;
ALTER TABLE bisection_steps ADD all_rows TEXT;

-- The values that a comparison shows for its two sides, which agree with its slowdown. `base_cost` is what the
-- slowdown is a percentage of, in the metric's unit of cost.
ALTER TABLE comparisons ADD base_value REAL;
ALTER TABLE comparisons ADD head_value REAL;
ALTER TABLE comparisons ADD base_cost REAL;

-- The name of the file that a case replayed, without its folder. `params` knows the file only by its content.
ALTER TABLE cases ADD replay_file TEXT;

-- The ranking that `tune` ended with, from the best; see RankedTarget in results/record/tuning.h. `value` is NULL
-- unless the race was on one case. A combination that never started has no row in `targets`.
CREATE TABLE rankings (
  run_id TEXT NOT NULL REFERENCES runs,
  rank_no INTEGER NOT NULL,
  label TEXT NOT NULL,
  standing TEXT NOT NULL,
  rounds INTEGER NOT NULL,
  slowdown_pct REAL,
  low REAL,
  high REAL,
  metric TEXT NOT NULL, -- of the first case
  value REAL,
  PRIMARY KEY (run_id, rank_no)
);
