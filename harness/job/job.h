/* A Job is the state that every measuring command needs, from its options to its report: the project, the
 * suite, the store, the targets and the run. It points into itself, so it must not be moved.
 *
 * A command with one run (`run`, `compare`, `calibrate`) calls, in this order:
 *   1. job_read, and then adds its targets to `specs`;
 *   2. job_prepare;
 *   3. job_compare and job_profile; or for each case job_add_case, its own measuring, and job_save_case;
 *   4. job_finish, even after a failure.
 *
 * A command with many runs (`bisect`, `track`, `gate`) calls job_read and job_open, then job_next_run,
 * job_start_run and job_end_run for each run, and at last job_release. */
#pragma once

#include "common/cli/program.h"
#include "common/os/lock.h"
#include "harness/explain/facts/facts.h"
#include "harness/measure/comparison.h"
#include "harness/profile/changed_lines.h"
#include "harness/profile/profile_plan.h"
#include "harness/versions/builder.h"
#include "harness/versions/recipes.h"
#include "reports/run/run_report.h"
#include "results/store/gate_outcomes.h"
#include "results/store/store.h"
#include "suites/config/suite.h"

typedef struct {
    Settings settings;
    Strings cases;
    const char *format, *config, *pin, *kind, *api, *dcgm, *shard;
    const char *html;          /* a file for the comparison's page, or NULL */
    const char *config_commit; /* not an option: the commit whose project and suite are read, or NULL */
    double dcgm_period_s;
    double goal_ttft_s, goal_gap_s; /* 0 leaves the suite's */
    bool require_gpu;
    int64_t seed; /* negative for a fresh one */
} JobOptions;

#define JOB_DEFAULTS                                                                                         \
    { .seed = -1 }

extern const Option JOB_OPTIONS[];

/* The option groups of a command that compares, whose JobOptions lie at `offset`. */
#define COMPARING_GROUPS(offset)                                                                             \
    {SETTINGS_OPTIONS, (offset) + offsetof(JobOptions, settings)},                                           \
        {COMPARISON_OPTIONS, (offset) + offsetof(JobOptions, settings)}, {                                   \
        JOB_OPTIONS, (offset)                                                                                \
    }

typedef struct {
    const JobOptions *options;
    const ReportFormat *format;
    Project project;
    Settings settings; /* the options over the project's defaults */
    Pairing pairing;
    Suite suite;       /* each case's thresholds include the project's and the command line's */
    TargetSpecs specs; /* the current run's targets, as the user named them */
    Store store;
    Prompts prompts;
    Run run;
    MeasureContext measuring;
    Target *targets;      /* one for each spec */
    RunningTarget *sides; /* one for each spec */
    size_t prepared;      /* how many targets job_start_run got to, including one that failed */
    /* If the command sets this to one Error for each spec, a build that fails is recorded there, and does not
     * end the run. */
    Error *build_errors;
    Builder builder;
    Preparer preparer;
    int machine_lock, cache_lock; /* file descriptors, or -1 */
    bool unstored;                /* part of this run could not be written to the store */
    Recipes *recipes;             /* NULL unless each version has its own commands */
    bool cases_take_turns;        /* the cases were measured in turns with each other, as `explain` does */
    const char *no_endurance;     /* why a guarded comparison has no endurance case, or NULL */
    Strings ruled_out;            /* the causes of slowness that job_end_run checked and did not find */
    Shard shard;
    /* Gated rows that this job does not measure, such as those of other shards. The chance of a false alarm
     * is divided among all rows, so they count too. */
    double rows_elsewhere;
    char outcome_id[sizeof((Run *)0)->id]; /* set once shard_begin has recorded the job */
} Job;

/* Reads the project and the suite. It changes nothing on disk. A mistake in either file fails with
 * ERROR_INVALID_CONFIG. Finish or release the job afterwards, even on failure. */
bool job_read(Job *job, const char *command, RunKind kind, const JobOptions *options,
              const char *default_suite, Error *err);
/* For a command that gives a verdict on a change: adds the endurance case, and guards the footprint and the
 * output. Call it before the cases are divided among shards. */
void job_add_guards(Job *job, const TargetSpecs *targets);
/* For a command that wants close figures. Guard cases that --case names are kept. */
void job_drop_guard_cases(Job *job);
/* Appends to a command line the options that it needs to repeat this measurement, except for --case. */
void job_add_options(const JobOptions *options, Buf *command);
/* Appends the names and thresholds of the cases, for telling one job from another. */
void job_describe_cases(const Job *job, Buf *text);
/* Opens the store, and waits until no other tokpace is building or measuring. */
bool job_open(Job *job, Error *err);
/* Fetches and builds what the specs need, and starts the telemetry. */
bool job_start_run(Job *job, Error *err);
/* job_open and job_start_run, for a command with one run. With --shard, it keeps only that shard's cases. */
bool job_prepare(Job *job, Error *err);
/* Collects the facts about a measured target that can explain its speed. Release `facts` afterwards. */
void job_collect_facts(const Job *job, size_t side, Facts *facts);
/* Stops the targets, looks for causes, and stores how the run ended and the samples of unfinished cases.
 * Returns `ok`, or false if the storing fails. */
bool job_end_run(Job *job, bool ok, Error *err);
/* Forgets the run and its specs, and begins another. */
void job_next_run(Job *job);
void job_release(Job *job);
/* Adds an empty measurement of a case, for `count` targets from `first`. The pointer is valid until the next
 * case is added. */
Measurement *job_add_case(Job *job, const Case *spec, size_t first, size_t count);
/* Summarises and saves a case that has been measured. */
bool job_save_case(Job *job, Measurement *measurement, Error *err);
/* Stores a case as it is. Unless it is complete, that is its samples without figures. */
bool job_store_case(Job *job, const Measurement *measurement, Error *err);
/* Compares the first two sides on the cases, and saves each. It fills in the policy's pairing, budget and
 * gated rows itself. */
bool job_compare(Job *job, const Case *cases, size_t count, ComparisonPolicy policy, Error *err);

typedef struct {
    ProfileScope scope;  /* unless --profile chooses another */
    double most_s;       /* lowers the default budget; 0 leaves it */
    SourceChange change; /* zeroed for the one between the sides' versions, if they have any */
} ProfileRequest;

/* After job_compare has succeeded, fills in the run's paired profile if its rows call for one. Whatever goes
 * wrong becomes a note of the profile, and leaves the verdict as it is. */
void job_profile(Job *job, ProfileRequest request);
/* The report of the run that has ended. It points into `job` and `err`. */
RunReport job_report(const Job *job, bool ok, const Error *err);
/* Ends the run, writes its report and any page, and releases the job. Returns the exit status. */
int job_finish(Job *job, bool ok, Call *call);
