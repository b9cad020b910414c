/* `tokpace explain`: says why a target is slow, from measuring it or from its log. */
#include "harness/explain/explain.h"
#include "common/os/file.h"
#include "common/util/alloc.h"
#include "common/util/secrets.h"
#include "common/util/text.h"
#include "harness/cli/commands.h"
#include "harness/explain/explain_text.h"
#include "reports/commands/explanation.h"
#include "results/text/paste.h"
#include "suites/config/preset_targets.h"

#define DEFAULT_BUDGET_S 150.0

static bool explain_log(const char *path, Explanation *explanation, Error *err) {
    Buf bytes = {0};
    bool ok =
        paste_read(path, &bytes, err) && explain_text(path_name(paste_name(path)), &bytes, explanation, err);
    buf_release(&bytes);
    return ok;
}

/* If a target and a file have the same name, the target is meant. */
static bool is_log(const Job *job, const Strings *operands) {
    const char *word = operands->count == 1 ? operands->items[0] : "";
    return text_equal(word, "-") || (file_exists(word) && !file_is_folder(word) && !is_program_path(word) &&
                                     !project_target(&job->project, word));
}

static bool explain_targets(Job *job, const Strings *operands, Explanation *explanation, Error *err) {
    for (size_t i = 0; i < MAX(operands->count, 1); i++)
        if (!target_specs_add(&job->specs, operands->count ? operands->items[i] : NULL, &job->project, err)) {
            if (operands->count == 1)
                error_wrap(err, "it is no file, and no target");
            return false;
        }
    double budget_s =
        job->options->settings.budget_s > 0 ? job->options->settings.budget_s : DEFAULT_BUDGET_S;
    if (job->specs.count > 2)
        return FAIL(err, "explain takes one or two targets, and these sweep to %zu", job->specs.count);
    if (job->specs.count == 1)
        return explain_target(job, budget_s, explanation, err);
    return explain_pair(job, budget_s, explanation, err);
}

static char *reproducing_command(const Call *call) {
    const JobOptions *options = call->options;
    Buf command = {0};
    buf_puts(&command, "tokpace explain");
    for (size_t i = 0; i < call->operands.count; i++)
        shell_add_word(&command, call->operands.items[i]);
    for (size_t i = 0; i < options->cases.count; i++)
        shell_add_option(&command, "case", options->cases.items[i]);
    job_add_options(options, &command);
    char *redacted = secrets_redact(command.data);
    buf_release(&command);
    return redacted;
}

static int run(Call *call) {
    Error *err = &call->error;
    JobOptions options = *(const JobOptions *)call->options;
    /* The gate suite's cases separate the parts of the time, which the project's default suite may not do. */
    options.settings.suite = options.settings.suite ? options.settings.suite : "gate";
    Explanation explanation = {.reproduce = reproducing_command(call)};
    Job job;
    bool ok = job_read(&job, "explain", RUN_COMPARISON, &options, NULL, err);
    job_drop_guard_cases(&job);
    ok = ok && (is_log(&job, &call->operands) ? explain_log(call->operands.items[0], &explanation, err)
                                              : explain_targets(&job, &call->operands, &explanation, err));
    findings_sort(&explanation.findings);
    if (ok)
        report_explanation(job.format, &explanation, &call->output);
    explanation_release(&explanation);
    job_release(&job);
    return status_of(ok);
}

const Command EXPLAIN_COMMAND = {
    .name = "explain",
    .summary = "say why it is slow, and what to do about it",
    .operands = "[TARGET | BASE HEAD | LOG]",
    .max_operands = 2,
    .description =
        "Given one target, it splits a request's time into its parts, and tries remedies. Given two, it\n"
        "shows which part grew, and how their settings, builds and functions differ. Given an engine's log\n"
        "or a bug report ('-' for standard input), it judges each run in it, shows the lines that reveal a\n"
        "cause, and says what to do next. --budget is for the whole command (150s).",
    .example = "  tokpace explain http://localhost:11434\n  tokpace explain v1.2 main\n  tokpace explain "
               "server.log --format md",
    .options = (const OptionGroup[]){COMPARING_GROUPS(0), {0}},
    .defaults = &(const JobOptions)JOB_DEFAULTS,
    .options_size = sizeof(JobOptions),
    .run = run,
};
