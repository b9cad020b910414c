/* What the measuring commands share, from their options to their report.
 *
 * Order: job_read, adding targets to `specs`, job_prepare, then job_compare or, for each case, job_add_case,
 * the measuring and job_save_case; and always job_finish. A command with many runs calls job_open, then for
 * each run job_start_run and job_end_run, and at last job_release. A Job must not be moved. */
#pragma once

#include "common/cli/program.h"
#include "common/os/lock.h"
#include "harness/explain/facts/facts.h"
#include "harness/measure/comparison.h"
#include "harness/versions/builder.h"
#include "harness/versions/recipes.h"
#include "reports/commands/bisection.h"
#include "reports/commands/track.h"
#include "reports/run/run_report.h"
#include "results/store/outcomes.h"
#include "results/store/store.h"
#include "suites/config/suite.h"

typedef struct {
    Settings settings;
    Strings cases;
    const char *format, *config, *pin, *kind, *api, *dcgm, *shard;
    const char *config_commit; /* no option: the commit to read the project and the suite from, or NULL */
    double dcgm_period_s;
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
    Suite suite; /* with each case's thresholds settled */
    TargetSpecs specs;
    Store store;
    Prompts prompts;
    Run run;
    MeasureContext measuring;
    Target *targets;
    RunningTarget *sides; /* one for each spec */
    size_t prepared;
    Builder builder;
    Preparer preparer;
    int machine_lock, cache_lock;
    bool unstored;    /* the store has missed some of this run */
    Recipes *recipes; /* NULL unless each version has its own commands */
    bool cases_take_turns;
    const char *no_endurance; /* why a guarded comparison has no endurance case, or NULL */
    Strings ruled_out;        /* the causes that the run that has ended does not have */
    Shard shard;
    double rows_elsewhere; /* the gated rows of other shards, which share the chance of a false alarm */
    char outcome_id[sizeof((Run *)0)->id]; /* its id, once it is recorded */
} Job;

/* Reads the project and the suite. It changes nothing on disk. */
bool job_read(Job *job, const char *command, RunKind kind, const JobOptions *options,
              const char *default_suite, Error *err);
/* For a command that gives a verdict on a change: adds the endurance case, and guards the footprint and the
 * output. It comes before any sharding. */
void job_add_guards(Job *job, const TargetSpecs *targets);
/* Appends those of the options that another command needs to measure the same, except for the cases. */
void job_add_options(const JobOptions *options, Buf *command);
/* Appends the names and thresholds of the cases, for telling one job from another. */
void job_describe_cases(const Job *job, Buf *text);
/* Opens the store, and waits until no other tokpace is building or measuring. */
bool job_open(Job *job, Error *err);
/* Fetches and builds what the specs need. */
bool job_start_run(Job *job, Error *err);
/* Both of those. */
bool job_prepare(Job *job, Error *err);
/* Of a target that has been measured. Release `facts` afterwards. */
void job_observe(const Job *job, size_t side, Facts *facts);
/* Stops the targets, looks for causes, and stores how the run ended and the samples of unfinished cases.
 * Returns `ok`, unless that fails. */
bool job_end_run(Job *job, bool ok, Error *err);
/* Forgets the run and its specs, and begins another. */
void job_next_run(Job *job);
void job_release(Job *job);
/* For `count` sides from `first`. The pointer holds until the next case is added. */
Measurement *job_add_case(Job *job, const Case *spec, size_t first, size_t count);
/* Summarises and saves a case that has been measured. */
bool job_save_case(Job *job, Measurement *measurement, Error *err);
/* Compares the first two sides on the cases, and saves each. It sets the rules' pairing, budget and gated
 * rows itself. */
bool job_compare(Job *job, const Case *cases, size_t count, ComparisonPolicy policy, Error *err);
/* Of the run that has ended. */
Report job_report(const Job *job, bool ok, const Error *err);
/* Ends the run, writes its report and releases the job. Returns the exit status. */
int job_finish(Job *job, bool ok, Call *call);
