/* The options that say where a result goes, and the sending of it. */
#include "harness/gate/publish.h"

#include <string.h>

#include "ci/job_page.h"
#include "common/os/file.h"
#include "common/os/interrupt.h"
#include "common/terminal/progress_stderr.h"
#include "common/util/alloc.h"
#include "common/util/secrets.h"

#define DEFAULT_FORGE_TIMEOUT_S 180.0

const Option PUBLISH_OPTIONS[] = {
    {"result", "FILE", OPTION_TEXT, offsetof(PublishOptions, result), "also write the JSON result here", 0,
     0},
    {"junit", "FILE", OPTION_TEXT, offsetof(PublishOptions, junit), "also write JUnit XML here", 0, 0},
    {"name", "NAME", OPTION_TEXT, offsetof(PublishOptions, name),
     "gives this gate its own comment and status, if there are several", 0, 0},
    {"no_post", NULL, OPTION_FLAG, offsetof(PublishOptions, no_post), "leave no comment or status", 0, 0},
    {"forge_timeout", "TIME", OPTION_SECONDS, offsetof(PublishOptions, forge_timeout_s),
     "how long to retry when the forge is busy or down (3m)", 1e-3, 1e5},
    {0},
};

bool publish_check(const PublishOptions *options, Error *err) {
    static const char ALLOWED[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    const char *name = options->name;
    if (name && (strlen(name) > 60 || strspn(name, ALLOWED) < strlen(name)))
        return FAIL(err, "--name takes up to 60 letters, digits, '.', '_' and '-'");
    return true;
}

Forge publish_forge(const PublishOptions *options, const Ci *ci) {
    double timeout_s = options->forge_timeout_s > 0 ? options->forge_timeout_s : DEFAULT_FORGE_TIMEOUT_S;
    return forge_client(ci, timeout_s);
}

void publish_record_outcome(GateResult *result) {
    cJSON *gate = cJSON_GetObjectItemCaseSensitive(result->json, "gate");
    if (!cJSON_IsObject(gate))
        return;
    cJSON_DeleteItemFromObjectCaseSensitive(gate, "outcome");
    json_add_text(gate, "outcome", gate_outcome_name(gate_outcome(result)));
}

/* Tries both files, even if the first cannot be written. */
static bool write_files(const GateResult *result, const PublishOptions *options, Error *err) {
    Buf json = {0}, xml = {0};
    json_emit(&json, cJSON_Duplicate(result->json, true));
    report_junit(result, &xml);
    bool json_ok = !options->result || file_write(options->result, json.data, err);
    bool xml_ok = !options->junit || file_write(options->junit, xml.data, err);
    buf_release(&xml);
    buf_release(&json);
    return json_ok && xml_ok;
}

static void warn(const char *what, Error *err) {
    secrets_redact_error(err);
    progress_notice(&PROGRESS_STDERR, "%s: %s.", what, err->message);
}

/* With --format json, standard output must hold only the JSON, so annotations go to standard error. */
static void print_annotations(const GateResult *result, const Ci *ci, const ReportFormat *format) {
    Buf annotations = {0};
    job_page_annotations(ci, result, &annotations);
    fputs(buf_text(&annotations), format->lay_out ? stdout : stderr);
    buf_release(&annotations);
}

int publish(const GateResult *result, const PublishOptions *options, const Ci *ci, const ReportFormat *format,
            Call *call) {
    bool written = write_files(result, options, &call->error);
    Error warning;
    if (!job_page_write(ci, result, &warning))
        warn("No job summary", &warning);
    print_annotations(result, ci, format);
    Forge forge = publish_forge(options, ci);
    bool posts = ci->forge && result->has_gate && !options->no_post && !interrupt_pending();
    if (posts && !post_result(&forge, result, options->name, &PROGRESS_STDERR, &warning))
        warn(ci->summary_path ? "Not posted, so see the job's summary" : "Not posted", &warning);
    report_gate(format, result, SIZE_MAX, &call->output);
    if (result->has_error)
        error_set(&call->error, "%.*s", (int)strcspn(result->error, "\n"), result->error);
    return written ? gate_outcome_exit_status(gate_outcome(result)) : STATUS_ERROR;
}
