/* `tokpace bisect`: finds the version that made a target slower. harness/bisect does the work. */
#include <string.h>

#include "common/os/interrupt.h"
#include "common/util/alloc.h"
#include "harness/bisect/upstream.h"
#include "harness/cli/commands.h"
#include "reports/commands/bisection.h"

typedef struct {
    JobOptions job;
    const char *target, *dependency;
    bool fresh, gain;
} Options;

static const Option OWN[] = {
    {"target", "NAME", OPTION_TEXT, offsetof(Options, target), TARGET_HELP, 0, 0},
    {"dependency", "REPO", OPTION_TEXT, offsetof(Options, dependency),
     "go on into this repository if a commit bumps it; needs --pin", 0, 0},
    {"gain", NULL, OPTION_FLAG, offsetof(Options, gain),
     "find what made it faster; the older version still comes first", 0, 0},
    {"fresh", NULL, OPTION_FLAG, offsetof(Options, fresh), "do not resume an interrupted bisection", 0, 0},
    {0},
};

/* A hash of all that decides what the steps measure. An interrupted bisection is resumed only if this is
 * unchanged. */
static Hash question_of(const Job *job, const Options *options, const TargetSpec *target,
                        const VersionRange *range) {
    char *identity = job_target_identity(job, target);
    Buf text = {0};
    buf_printf(&text, "%s\n%s\n%s\n%s\n%s\n%s\n%s\n%s\n%g %d", identity, range->ids.items[0],
               range->ids.items[range->ids.count - 1], job->project.ini.text ? job->project.ini.text : "",
               job->run.suite_text, job->run.host.cpu, options->dependency ? options->dependency : "",
               options->job.pin ? options->job.pin : "", job->settings.budget_s, job->pairing);
    buf_puts(&text, options->gain ? " gain" : "");
    job_describe_cases(job, &text);
    Hash hash = hash_bytes(text.data, text.length);
    buf_release(&text);
    free(identity);
    return hash;
}

static bool check_options(const Options *options, Error *err) {
    if (!options->dependency != !options->job.pin)
        return FAIL(err, "--dependency and --pin go together");
    return !options->job.pin || strstr(options->job.pin, "{rev}") ||
           FAIL(err, "the --pin command has no {rev}");
}

static int exit_status(const Bisection *bisection) {
    if (bisection->culprit_count)
        return STATUS_REGRESSION;
    /* Broken output hides whether there was a gain. */
    Verdict verdict = bisection->whole.verdict;
    bool is_hidden = bisection->gain && verdict == VERDICT_BROKEN;
    return verdict == VERDICT_UNSURE || is_hidden ? STATUS_UNSURE : STATUS_OK;
}

static int bisect_range(Call *call, Job *job, const TargetSpec *target, const VersionRange *range) {
    const Options *options = call->options;
    Error *err = &call->error;
    Bisector bisector;
    bisector_init(&bisector, job, target, options->dependency, call->operands.items[0],
                  call->operands.items[1]);
    bisector.bisection.gain = options->gain;
    Hash question = question_of(job, options, target, range);
    bool ok = bisect_log_open(&bisector.bisect_log, &job->store, question.hex, &bisector.bisection,
                              job->run.id, options->fresh, err);
    int64_t began_ns = clock_now_ns();
    ok = ok && bisector_run(&bisector, range, NULL, err);
    bisector.bisection.elapsed_s = ns_to_s(clock_now_ns() - began_ns);
    bisector_add_upstream(&bisector);
    /* What is known so far is shown after an error or an interruption too. */
    if (ok || bisector.bisection.row_count)
        report_bisection(job->format, &bisector.bisection, &call->output);
    ok = ok && bisector_finish(&bisector, err);
    int status = ok ? exit_status(&bisector.bisection) : STATUS_ERROR;
    bisector_release(&bisector);
    return status;
}

static int run(Call *call) {
    const Options *options = call->options;
    const char *ends[] = {call->operands.items[0], call->operands.items[1]};
    Error *err = &call->error;
    Job job;
    TargetSpecs target = {0};
    VersionRange range = {0};
    bool ok = job_read(&job, "bisect", RUN_COMPARISON, &options->job, "gate", err) &&
              check_options(options, err) &&
              job_read_target_of_versions(&job, options->target, ends, 2, &target, err) &&
              version_range_between(&range, target.items, &job.project, ends[0], ends[1], err);
    if (ok && range.ids.count < 2)
        ok = FAIL(err, "'%s' and '%s' are the same version", ends[0], ends[1]);
    ok = ok && job_open(&job, err);
    int status = ok ? bisect_range(call, &job, target.items, &range) : STATUS_ERROR;
    if (status == STATUS_ERROR && interrupt_pending())
        error_append(err, "\nThe same command goes on from here.");
    version_range_release(&range);
    target_specs_release(&target);
    job_release(&job);
    return status;
}

const Command BISECT_COMMAND = {
    .name = "bisect",
    .summary = "find the commit or release that made it slower",
    .operands = "GOOD BAD",
    .min_operands = 2,
    .max_operands = 2,
    .description =
        "Confirms that BAD is slower than GOOD on a suite ('gate' by default), and follows every row that\n"
        "is slower through the versions between them, into merges and submodules. It builds in a checkout\n"
        "of its own. If it is interrupted, it shows what it has found, and the same command resumes it.\n\n"
        "Exit status: 0 nothing to find, 1 a commit or range is named, 2 error, 3 unsure.",
    .example = "  tokpace bisect v1.2 main\n  tokpace bisect ollama@0.5.12 ollama@0.24.0\n  tokpace bisect "
               "v1.2 main --gain",
    .options = (const OptionGroup[]){{OWN, 0}, COMPARING_GROUPS(offsetof(Options, job)), {0}},
    .defaults = &(const Options){.job = JOB_DEFAULTS},
    .options_size = sizeof(Options),
    .run = run,
};
