#include "common/base/text.h"
#include "harness/cli/commands.h"
#include "harness/cli/job.h"

static bool read_targets(Job *job, const Strings *operands, Error *err) {
    for (size_t i = 0; i < operands->count; i++)
        if (!target_specs_add(&job->specs, operands->items[i], &job->project, err))
            return false;
    if (job->specs.count == 1 && !target_specs_add(&job->specs, NULL, &job->project, err))
        return false;
    return job->specs.count == 2 ||
           FAIL(err, "compare takes two targets, and these sweep to %zu", job->specs.count);
}

static void note_models(Run *run) {
    const Subject *base = &run->subjects[BASE], *head = &run->subjects[HEAD];
    if (base->model_hash && head->model_hash && !text_equal(base->model_hash, head->model_hash))
        run_add_finding(run, "models-differ",
                        "If that is not what you meant to compare, give both one with --model.",
                        "base runs %s, and head runs %s", base->model, head->model);
}

static int run(Call *call) {
    Error *err = &call->error;
    Job job;
    bool ok = job_read(&job, "compare", RUN_COMPARISON, call->options, "gate", err) &&
              read_targets(&job, &call->operands, err) && job_prepare(&job, err);
    if (ok)
        note_models(&job.run);
    return job_finish(&job, ok && job_compare(&job, 0, err), call);
}

const Command COMPARE_COMMAND = {
    .name = "compare",
    .summary = "say whether one target is slower than another",
    .operands = "BASE [HEAD]",
    .min_operands = 1,
    .max_operands = 2,
    .description =
        "Gives both targets the same requests in turns, on a suite ('gate' by default), until each\n"
        "gated row has a verdict or the case's budget is spent. Targets are written as for 'run'.\n"
        "HEAD defaults to the first target in tokpace.ini, or the engine.\n\n"
        "Exit status: 0 same or faster, 1 slower, 2 error, 3 unsure.",
    .example = "  tokpace compare engine,threads=2 engine,threads=1 --budget 30s",
    .options = (const OptionGroup[]){{SETTINGS_OPTIONS, offsetof(JobOptions, settings)},
                                     {COMPARISON_OPTIONS, offsetof(JobOptions, settings)},
                                     {JOB_OPTIONS, 0},
                                     {0}},
    .defaults = &(const JobOptions)JOB_DEFAULTS,
    .options_size = sizeof(JobOptions),
    .run = run,
};
