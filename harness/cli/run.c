/* `tokpace run`: measures one target or several, and reports their figures without a verdict. */
#include <string.h>

#include "common/os/interrupt.h"
#include "common/util/alloc.h"
#include "harness/cli/commands.h"
#include "harness/job/job.h"
#include "harness/job/shard.h"
#include "harness/measure/interleaved_run.h"
#include "harness/measure/support.h"
#include "results/stats/summary/summary.h"

typedef struct {
    JobOptions job;
    int64_t samples;
} Options;

static const Option OWN[] = {
    {"samples", "N", OPTION_INTEGER, offsetof(Options, samples), "take this many samples of each case", 1,
     1e5},
    {0},
};

/* Measures one case on `count` targets from `first`, in turns. It sets `*failed` to the target that failed,
 * or to NULL. */
static bool measure_case(Job *job, const Case *spec, size_t first, size_t count, const RunningTarget **failed,
                         Error *err) {
    RunningTarget *sides = &job->sides[first];
    for (size_t i = 0; i < count; i++)
        job_add_case(job, spec, first + i, 1)->interleaved = count > 1;
    Measurement *measurements = job->run.measurements + job->run.measurement_count - count;
    int64_t began_ns = running_target_now_ns(sides);
    bool ok = measure_interleaved(sides, measurements, count, job->settings.budget_s, err);
    job->measuring.finished_steps += ok;
    job->measuring.finished_s += ok ? ns_to_s(running_target_now_ns(sides) - began_ns) : 0;
    *failed = NULL;
    for (size_t i = 0; i < count; i++) {
        measurements[i].elapsed_s = ns_to_s(running_target_now_ns(sides) - began_ns) / (double)count;
        if (running_target_has_failed(&sides[i]))
            *failed = &sides[i];
        if (ok && i)
            summary_ratios(measurements[i].results, measurements->results, spec);
    }
    /* A target that never started did not fail on this case in particular. */
    if ((*failed && (*failed)->starts) || (!ok && interrupt_pending()))
        error_wrap(err, "case %s", spec->name);
    return ok;
}

/* Saves the last `count` measurements, even if one fails. `err` gets the first failure. */
static bool save_latest(Job *job, size_t count, Error *err) {
    bool ok = true;
    Error later;
    for (size_t i = job->run.measurement_count - count; i < job->run.measurement_count; i++)
        if (!job_save_case(job, &job->run.measurements[i], ok ? err : &later))
            ok = false;
    return ok;
}

/* Whether the latest case, which `count` targets took turns on, failed because `failed` cannot serve it. */
static bool lacks_support(const Job *job, size_t count, const RunningTarget *failed, const Error *err) {
    for (size_t i = job->run.measurement_count - count; failed && i < job->run.measurement_count; i++) {
        const Measurement *each = &job->run.measurements[i];
        if (each->results->target_index == failed->target_index)
            return err->kind == ERROR_REFUSED && support_explains_failure(&each->spec, each->results, err);
    }
    return false;
}

/* Measures one case on one target and saves it, or skips it if the target cannot serve it. */
static bool measure_alone(Job *job, const Case *spec, size_t index, Error *err) {
    RunningTarget *side = &job->sides[index];
    const RunningTarget *failed = NULL;
    if (!support_check(side, spec, err))
        job_add_case(job, spec, index, 1);
    else if (measure_case(job, spec, index, 1, &failed, err))
        return save_latest(job, 1, err);
    else if (!lacks_support(job, 1, failed, err))
        return false;
    char *reason = support_reason(side, err);
    run_skip_case(&job->run, &job->run.measurements[job->run.measurement_count - 1],
                  job->run.targets[index].label, reason);
    free(reason);
    if (failed)
        running_target_clear_failure(side);
    return true;
}

/* Measures the cases from `first_case` to `end_case`. */
static bool measure_one_by_one(Job *job, size_t first_case, size_t end_case, Error *err) {
    bool ok = true;
    job->measuring.steps += (end_case - first_case) * (job->specs.count - 1);
    for (size_t side = 0; ok && side < job->specs.count; side++) {
        for (size_t i = first_case; ok && i < end_case; i++)
            ok = measure_alone(job, &job->suite.cases[i], side, err);
        running_target_stop(&job->sides[side]);
    }
    return ok;
}

/* Forgets the case that the targets failed to take turns on. */
static void abandon_turns(Job *job) {
    run_drop_measurements(&job->run, job->run.measurement_count - job->specs.count);
    for (size_t i = 0; i < job->specs.count; i++) {
        running_target_stop(&job->sides[i]);
        running_target_clear_failure(&job->sides[i]);
    }
}

/* If taking turns fails, the remaining cases are measured one target at a time. Targets that do not fit in
 * memory together, or cannot be frozen, may still work alone. A target that is simply broken fails again. */
static bool measure_in_turns(Job *job, Error *err) {
    size_t count = job->specs.count, next = 0;
    const RunningTarget *failed = NULL;
    for (; next < job->suite.case_count; next++) {
        bool measured = measure_case(job, &job->suite.cases[next], 0, count, &failed, err);
        if (!measured && !lacks_support(job, count, failed, err))
            break;
        if (!measured)
            abandon_turns(job);
        if (!(measured ? save_latest(job, count, err) : measure_one_by_one(job, next, next + 1, err)))
            return false;
    }
    if (next == job->suite.case_count)
        return true;
    if (interrupt_pending() ||
        (failed && (running_target_has_refused(failed) || target_is_url(failed->target))))
        return false;
    abandon_turns(job);
    Error reason = *err;
    if (!measure_one_by_one(job, next, job->suite.case_count, err))
        return false;
    run_add_finding(&job->run, "not-interleaved",
                    "Figures from different moments drift apart, so they have no ratios; use 'compare'.",
                    "from %s on, the targets ran one after another, since together: %.*s",
                    job->suite.cases[next].name, (int)strcspn(reason.message, "\n"), reason.message);
    return true;
}

static void set_samples(Case *spec, int64_t samples) {
    spec->min_samples = spec->max_samples = samples;
    if (spec->endurance)
        spec->load.requests = samples;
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
    for (size_t i = 0; options->samples && i < job.suite.case_count; i++)
        set_samples(&job.suite.cases[i], options->samples);
    ok = ok && job_prepare(&job, err);
    job.measuring.steps = job.suite.case_count;
    ok = ok && (job.specs.count > 1 ? measure_in_turns(&job, err)
                                    : measure_one_by_one(&job, 0, job.suite.case_count, err));
    return job_finish(&job, ok, call);
}

const Command RUN_COMMAND = {
    .name = "run",
    .summary = "measure targets, print the figures and store the samples",
    .operands = "[TARGET...]",
    .max_operands = SIZE_MAX,
    .description =
        "Measures targets on a suite ('quick' by default). A target is one of:\n"
        "  engine[,key=value...]   the bundled engine, with via, threads, isa, context, batch or model\n"
        "  http://HOST:PORT        a server that is running; its key comes from $TOKPACE_API_KEY\n"
        "  KIND:COMMAND            a driver, an openai or ollama server on {port}, or llama-bench\n"
        "  NAME[,key=value...]     a target from tokpace.ini\n"
        "  NAME@REV, REV           that target, or the first, built at a git revision\n"
        "Numbers or words with slashes, as in threads=2/4 or fa=on/off, are a sweep: one target for each.\n"
        "Brackets list any values, as in model=[a/x.gguf|b/y.gguf], and dir=[out/bin] is one value.\n"
        "The default target is the first in tokpace.ini, or else the bundled engine.\n"
        "Several targets take turns, and each is set against the first.",
    .example = "  tokpace run engine,threads=2 --case pp512 --case tg128",
    .options = (const OptionGroup[]){{SETTINGS_OPTIONS, offsetof(Options, job.settings)},
                                     {JOB_OPTIONS, offsetof(Options, job)},
                                     {OWN, 0},
                                     {SHARD_OPTIONS, offsetof(Options, job)},
                                     {0}},
    .defaults = &(const Options){.job = JOB_DEFAULTS},
    .options_size = sizeof(Options),
    .run = run,
};
