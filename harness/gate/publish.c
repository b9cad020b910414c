#include "harness/gate/publish.h"

#include <string.h>

#include "ci/job_page.h"
#include "common/os/file.h"
#include "common/os/interrupt.h"
#include "common/util/alloc.h"
#include "common/util/secrets.h"

#define DEFAULT_FORGE_TIMEOUT_S 180.0

const Option PUBLISH_OPTIONS[] = {
    {"result", "FILE", OPTION_TEXT, offsetof(PublishOptions, result), "also write the JSON result here", 0,
     0},
    {"junit", "FILE", OPTION_TEXT, offsetof(PublishOptions, junit), "also write JUnit XML here", 0, 0},
    {"name", "NAME", OPTION_TEXT, offsetof(PublishOptions, name),
     "gives this gate a comment and a status of its own", 0, 0},
    {"no_post", NULL, OPTION_FLAG, offsetof(PublishOptions, no_post), "leave no comment or status", 0, 0},
    {"forge_timeout", "TIME", OPTION_SECONDS, offsetof(PublishOptions, forge_timeout_s),
     "how long to wait out rate limits and outages (3m)", 1e-3, 1e5},
    {0},
};

bool publish_check(const PublishOptions *options, Error *err) {
    const char *name = options->name;
    return !name ||
           (strlen(name) <= 60 &&
            !name[strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-")]) ||
           FAIL(err, "--name takes up to 60 letters, digits, '.', '_' and '-'");
}

Forge publish_forge(const PublishOptions *options, const Ci *ci) {
    double timeout_s = options->forge_timeout_s > 0 ? options->forge_timeout_s : DEFAULT_FORGE_TIMEOUT_S;
    return (Forge){ci, .deadline_ns = clock_now_ns() + s_to_ns(timeout_s)};
}

void publish_settle(cJSON *result) {
    cJSON *gate = cJSON_GetObjectItemCaseSensitive(result, "gate");
    if (!cJSON_IsObject(gate))
        return;
    cJSON_DeleteItemFromObjectCaseSensitive(gate, "outcome");
    json_add_text(gate, "outcome", outcome_name(outcome_of(result)));
}

static bool write_files(const cJSON *result, const PublishOptions *options, Error *err) {
    Buf json = {0}, xml = {0};
    json_emit(&json, cJSON_Duplicate(result, true));
    report_junit(result, &xml);
    bool ok = !options->result || file_write(options->result, json.data, err);
    ok = (!options->junit || file_write(options->junit, xml.data, err)) && ok;
    buf_release(&xml);
    buf_release(&json);
    return ok;
}

static void warn(const char *what, Error *err) {
    secrets_redact_error(err);
    progress_notice(&PROGRESS_STDERR, "%s: %s.", what, err->message);
}

int publish(const cJSON *result, const PublishOptions *options, const Ci *ci, const ReportFormat *format,
            Call *call) {
    Outcome outcome = outcome_of(result);
    Error trouble;
    bool written = write_files(result, options, &call->error);
    if (!job_page_write(ci, result, &trouble))
        warn("No job summary", &trouble);
    Buf annotations = {0};
    job_page_annotations(ci, result, &annotations);
    fputs(buf_text(&annotations), format->lay_out ? stdout : stderr);
    buf_release(&annotations);
    Forge forge = publish_forge(options, ci);
    if (ci->forge && json_get(result, "gate") && !options->no_post && !interrupt_pending() &&
        !post_result(&forge, result, options->name, &PROGRESS_STDERR, &trouble))
        warn(ci->summary_path ? "Not posted, so see the job's summary" : "Not posted", &trouble);
    report_outcome(format, result, SIZE_MAX, &call->output);
    if (outcome == OUTCOME_ERROR) {
        const char *error = json_text(result, "error");
        error_set(&call->error, "%.*s", error ? (int)strcspn(error, "\n") : 0, error ? error : "");
    }
    return written ? outcome_status(outcome) : STATUS_ERROR;
}
