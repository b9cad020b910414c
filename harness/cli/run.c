#include "common/base/interrupt.h"
#include "harness/cli/commands.h"
#include "harness/cli/job.h"
#include "harness/measure/single.h"

typedef struct {
    JobOptions job;
    int64_t samples;
} Options;

static const Option OWN[] = {
    {"samples", "N", OPTION_INTEGER, offsetof(Options, samples), "take this many samples of each case", 1,
     1e5},
    {0},
};

static bool measure_target(Job *job, size_t index, int64_t samples, Error *err) {
    Side *side = &job->sides[index];
    bool ok = true;
    for (size_t i = 0; ok && i < job->suite.case_count; i++) {
        Measurement *measurement = job_add_case(job, &job->suite.cases[i], index, 1);
        if (samples)
            measurement->spec.min_samples = measurement->spec.max_samples = samples;
        int64_t began_ns = side_now_ns(side);
        ok = measure_single(side, measurement, job->settings.budget_s, err);
        measurement->elapsed_s = ns_to_s(side_now_ns(side) - began_ns);
        if (!ok && (side->starts || interrupt_pending()))
            error_wrap(err, "case %s", measurement->spec.name);
        ok = ok && job_save_case(job, measurement, err);
    }
    side_stop(side);
    return ok;
}

static int run(Call *call) {
    const Options *options = call->options;
    Error *err = &call->error;
    Job job;
    bool ok = job_read(&job, "run", RUN_FIGURES, &options->job, "quick", err) &&
              (call->operands.count || target_specs_add(&job.specs, NULL, &job.project, err));
    for (size_t i = 0; ok && i < call->operands.count; i++)
        ok = target_specs_add(&job.specs, call->operands.items[i], &job.project, err);
    if (job.settings.budget_s > 0)
        job.run.budget_s = job.settings.budget_s;
    ok = ok && job_prepare(&job, err);
    for (size_t i = 0; ok && i < job.specs.count; i++)
        ok = measure_target(&job, i, options->samples, err);
    return job_finish(&job, ok, call);
}

const Command RUN_COMMAND = {
    .name = "run",
    .summary = "measure targets, print the figures and store the samples",
    .operands = "[TARGET...]",
    .max_operands = SIZE_MAX,
    .description =
        "Measures each target in turn on a suite ('quick' by default). A target is one of:\n"
        "  engine[,key=value...]   the bundled engine, with threads, isa, context, batch or model\n"
        "  driver:COMMAND          a program that speaks the driver protocol\n"
        "  NAME[,key=value...]     a target from tokpace.ini\n"
        "  NAME@REV, REV           that target, or the first, built at a git revision\n"
        "threads=2/4 sweeps a number. With no target it is the first in tokpace.ini, or the engine.\n"
        "Figures from different moments drift apart; use 'compare' to tell which is faster.",
    .example = "  tokpace run engine,threads=2 --case pp512 --case tg128",
    .options = (const OptionGroup[]){{SETTINGS_OPTIONS, offsetof(Options, job.settings)},
                                     {JOB_OPTIONS, offsetof(Options, job)},
                                     {OWN, 0},
                                     {0}},
    .defaults = &(const Options){.job = JOB_DEFAULTS},
    .options_size = sizeof(Options),
    .run = run,
};
