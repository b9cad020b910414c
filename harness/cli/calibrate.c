/* `tokpace calibrate`: compares a target with itself, to measure the machine's noise. */
#include <math.h>

#include "harness/cli/commands.h"
#include "harness/job/job.h"
#include "results/stats/compare/verdicts.h"

#define DEFAULT_TIME_S 40.0

typedef struct {
    JobOptions job;
    double time_s;
} Options;

static const Option OWN[] = {
    {"time", "TIME", OPTION_SECONDS, offsetof(Options, time_s),
     "how long to measure each case (40s, or the budget if that is less)", 1e-3, 1e6},
    {0},
};

static bool read_target_twice(Job *job, const char *text, Error *err) {
    if (!target_specs_add(&job->specs, text, &job->project, err))
        return false;
    if (job->specs.count != 1)
        return FAIL(err, "calibrate takes one target, and this sweeps to %zu", job->specs.count);
    return target_specs_add(&job->specs, text, &job->project, err);
}

static int run(Call *call) {
    const Options *options = call->options;
    Error *err = &call->error;
    Job job;
    bool ok = job_read(&job, "calibrate", RUN_CALIBRATION, &options->job, "gate", err);
    job_drop_guard_cases(&job);
    ok = ok && read_target_twice(&job, call->operands.count ? call->operands.items[0] : NULL, err) &&
         job_prepare(&job, err);
    double default_s =
        job.settings.budget_s > 0 ? fmin(job.settings.budget_s, DEFAULT_TIME_S) : DEFAULT_TIME_S;
    /* A calibration measures no guards. But the comparisons that it gives advice for do, and divide their
     * chance of a false alarm among those rows too. */
    job.rows_elsewhere = USUAL_GUARD_ROWS;
    ComparisonPolicy policy = {.fixed_s = options->time_s > 0 ? options->time_s : default_s};
    return job_finish(&job, ok && job_compare(&job, job.suite.cases, job.suite.case_count, policy, err),
                      call);
}

const Command CALIBRATE_COMMAND = {
    .name = "calibrate",
    .summary = "measure this machine's noise, and suggest a threshold",
    .operands = "[TARGET]",
    .max_operands = 1,
    .description =
        "Compares a target with itself on a suite ('gate' by default), as 'compare' would. It reports the\n"
        "noise, the smallest slowdown that a comparison with --budget finds, and the smallest\n"
        "threshold at which an unchanged target passes.",
    .example = "  tokpace calibrate --budget 60s",
    .options = (const OptionGroup[]){COMPARING_GROUPS(offsetof(Options, job)), {OWN, 0}, {0}},
    .defaults = &(const Options){.job = JOB_DEFAULTS},
    .options_size = sizeof(Options),
    .run = run,
};
