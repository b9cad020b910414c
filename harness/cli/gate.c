#include <stdlib.h>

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
     "what the change goes into (default: the CI job's, or main)", 0, 0},
    {"post", "FILE", OPTION_TEXT, offsetof(Options, post), "measure nothing, and post this stored result", 0,
     0},
    {0},
};

static bool post_stored(const Options *options, const Ci *ci, const ReportFormat *format, Call *call) {
    Error *err = &call->error;
    ci_withdraw_tokens();
    cJSON *result = json_read_file(options->post, err);
    Forge forge = publish_forge(&options->publishing, ci);
    bool ok = result &&
              ((json_get(result, "gate") && (json_text(result, "verdict") || json_text(result, "error"))) ||
               FAIL(err, "%s is not a result of 'tokpace gate'", options->post)) &&
              post_result(&forge, result, options->publishing.name, &PROGRESS_STDERR, err);
    if (ok) {
        report_outcome(format, result, SIZE_MAX, &call->output);
    } else {
        secrets_redact_error(err);
        error_wrap(err, "not posted");
    }
    cJSON_Delete(result);
    return ok;
}

static int run(Call *call) {
    const Options *options = call->options;
    Error *err = &call->error;
    const ReportFormat *format = report_format(options->job.format, err);
    if (!format || !publish_check(&options->publishing, err))
        return STATUS_ERROR;
    Ci ci;
    ci_read(&ci);
    int status = STATUS_ERROR;
    if (options->post) {
        status = status_of(post_stored(options, &ci, format, call));
    } else if (!ci.refusal || FAIL(err, "%s", ci.refusal)) {
        cJSON *result = gate_run(&ci, &options->publishing, options->base, options->job, options->gate);
        /* A shard has only part of the verdict. */
        PublishOptions publishing = options->publishing;
        publishing.no_post |= options->job.shard != NULL;
        status = publish(result, &publishing, &ci, format, call);
        cJSON_Delete(result);
    }
    ci_release(&ci);
    return status;
}

const Command GATE_COMMAND = {
    .name = "gate",
    .summary = "check that a pull request is no slower than its base",
    .description =
        "Builds the change and its merge base, and compares them on the suite ('gate' by default) and the\n"
        "thresholds of the base's " PROJECT_FILE
        ". In GitHub Actions and GitLab CI it leaves a comment and a\n"
        "status. Elsewhere, uncommitted changes count too. 'tokpace init --ci' writes the workflows.\n\n"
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
