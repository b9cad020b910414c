/* `tokpace gate`: its options, and the choice between measuring a change and posting a stored result. */
#include <stdlib.h>

#include "common/terminal/progress_stderr.h"
#include "common/util/secrets.h"
#include "harness/cli/commands.h"
#include "harness/gate/gate.h"
#include "harness/job/shard.h"

typedef struct {
    const char *base, *post;
    GateSettings gate;
    PublishOptions publishing;
    JobOptions job;
} Options;

static const Option OWN[] = {
    {"base", "REF", OPTION_TEXT, offsetof(Options, base),
     "the branch or commit that the change is for (default: the CI job's, or main)", 0, 0},
    {"post", "FILE", OPTION_TEXT, offsetof(Options, post),
     "measure nothing, and post this file, which --result wrote", 0, 0},
    {0},
};

static bool read_result(const char *path, GateResult *result, Error *err) {
    *result = gate_result_read(json_read_file(path, err));
    if (!result->json)
        return false;
    if (!result->has_gate || !(result->has_verdict || *result->error))
        return FAIL(err, "%s is not a result of 'tokpace gate'", path);
    return true;
}

/* --post: posts a result that another job measured, and runs none of the change's code. */
static int post_stored_result(const Options *options, const Ci *ci, const ReportFormat *format, Call *call) {
    Error *err = &call->error;
    ci_withdraw_tokens();
    GateResult result;
    Forge forge = publish_forge(&options->publishing, ci);
    bool ok = read_result(options->post, &result, err) &&
              post_result(&forge, &result, options->publishing.name, &PROGRESS_STDERR, err);
    if (ok) {
        report_gate(format, &result, SIZE_MAX, &call->output);
    } else {
        secrets_redact_error(err);
        error_wrap(err, "not posted");
    }
    gate_result_release(&result);
    return status_of(ok);
}

static int measure_and_publish(const Options *options, Ci *ci, const ReportFormat *format, Call *call) {
    if (ci->refusal) {
        error_set(&call->error, "%s", ci->refusal);
        return STATUS_ERROR;
    }
    GateResult result = gate_run(ci, &options->publishing, options->base, options->job, options->gate);
    PublishOptions publishing = options->publishing;
    /* A shard has only part of the verdict, so `merge` does the posting. */
    if (options->job.shard)
        publishing.no_post = true;
    int status = publish(&result, &publishing, ci, format, call);
    gate_result_release(&result);
    return status;
}

static int run(Call *call) {
    const Options *options = call->options;
    const ReportFormat *format = report_format(options->job.format, &call->error);
    if (!format || !publish_check(&options->publishing, &call->error))
        return STATUS_ERROR;
    Ci ci;
    ci_read(&ci);
    int status = options->post ? post_stored_result(options, &ci, format, call)
                               : measure_and_publish(options, &ci, format, call);
    ci_release(&ci);
    return status;
}

const Command GATE_COMMAND = {
    .name = "gate",
    .summary = "check that a pull request is no slower than its base",
    .description =
        "Builds the change and its merge base, and compares them. The suite ('gate' by default) and the\n"
        "thresholds come from the base's " PROJECT_FILE
        ", so a change cannot loosen them. On GitHub, GitLab,\n"
        "Gitea and Forgejo it leaves a comment and a commit status; 'tokpace init --ci' writes the\n"
        "workflows. Outside CI, uncommitted changes are measured too.\n\n"
        "Exit status: 0 passed, 1 slower or broken, 2 error, 3 unsure. An unsure verdict passes, with a\n"
        "comment, if a slowdown of 15% is ruled out and --fail-on-unsure is not given.",
    .example = "  tokpace gate --base main --bisect",
    .options = (const OptionGroup[]){{OWN, 0},
                                     {GATE_OPTIONS, offsetof(Options, gate)},
                                     {PUBLISH_OPTIONS, offsetof(Options, publishing)},
                                     COMPARING_GROUPS(offsetof(Options, job)),
                                     {SHARD_OPTIONS, offsetof(Options, job)},
                                     {0}},
    .defaults = &(const Options){.job = JOB_DEFAULTS},
    .options_size = sizeof(Options),
    .run = run,
};
