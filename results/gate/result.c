/* Parses a result's JSON into a GateResult, and trusts nothing about its shape. */
#include "results/gate/result.h"

#include <math.h>

#include "common/util/alloc.h"
#include "common/util/text.h"

static const char *text_or_empty(const cJSON *object, const char *key) {
    const char *text = json_text(object, key);
    return text ? text : "";
}

/* False if the object has no member "verdict" that names one. */
static bool read_verdict(const cJSON *object, Verdict *verdict) {
    for (Verdict each = VERDICT_SAME; each <= VERDICT_BROKEN; each++)
        if (text_equal(json_text(object, "verdict"), verdict_name(each))) {
            *verdict = each;
            return true;
        }
    return false;
}

static Slowdown read_slowdown(const cJSON *json) {
    return (Slowdown){json_number(json, "slowdown_pct", NAN), json_number(json, "low", NAN),
                      json_number(json, "high", INFINITY)};
}

static GateRow read_row(const cJSON *json) {
    GateRow row = {
        .case_name = text_or_empty(json, "case"),
        .metric_name = text_or_empty(json, "metric"),
        .metric = metric_named(json_text(json, "metric")),
        .gated = json_flag(json, "gated", false),
        .could_be_large = json_flag(json, "could_be_large", false),
        .base = json_number(json, "base", NAN),
        .head = json_number(json, "head", NAN),
        .base_cost = json_number(json, "base_cost", NAN),
        .threshold_pct = json_number(json, "threshold_pct", NAN),
        .slowdown = read_slowdown(json),
        .elapsed_s = json_number(json, "elapsed_s", 0),
    };
    row.has_verdict = read_verdict(json, &row.verdict);
    return row;
}

static GateCulprit read_culprit(const cJSON *json) {
    const cJSON *row = json_first_item(json, "rows");
    return (GateCulprit){
        .is_one_commit = text_equal(json_text(json, "kind"), "commit"),
        .commit = text_or_empty(json, "commit"),
        .good = text_or_empty(json, "good"),
        .within = text_or_empty(json, "within"),
        .subject = text_or_empty(json, "subject"),
        .case_name = text_or_empty(row, "case"),
        .metric = metric_named(json_text(row, "metric")),
        .slowdown = read_slowdown(json),
    };
}

/* The finding borrows its texts from `json`. Its quotes are left out. */
static Finding read_finding(const cJSON *json) {
    return (Finding){
        .code = text_or_empty(json, "code"),
        .evidence = (char *)text_or_empty(json, "evidence"),
        .remedy = (char *)text_or_empty(json, "remedy"),
        .is_cause = json_flag(json, "cause", false),
        .proven = text_equal(json_text(json, "certainty"), "proven"),
        .cost_pct = json_number(json, "cost_pct", NAN),
        .is_tip = json_flag(json, "tip", false),
        .about = about_parse(json_text(json, "about")),
        .share = share_of(json_text(json, "case"), json_text(json, "metric"),
                          json_number(json, "share_pct", NAN), json_number(json, "unexplained_pct", NAN)),
    };
}

/* findings_add compares each finding with all the others, which is too slow for a huge file. */
static void read_findings(const cJSON *json, Findings *findings) {
    for (const cJSON *item = json_first_item(json, "findings"); item; item = item->next) {
        Finding finding = read_finding(item);
        finding.evidence = xstrdup(finding.evidence);
        finding.remedy = xstrdup(finding.remedy);
        *PUSH(findings->items, findings->count) = finding;
    }
}

const char *gate_fault_name(GateFault fault) {
    static const char *const NAMES[] = {
        [GATE_FAULT_NONE] = NULL, [GATE_FAULT_BASE] = "base", [GATE_FAULT_HEAD] = "head"};
    return NAMES[fault];
}

static GateFault read_fault(const cJSON *gate) {
    for (GateFault fault = GATE_FAULT_BASE; fault <= GATE_FAULT_HEAD; fault++)
        if (text_equal(json_text(gate, "fault"), gate_fault_name(fault)))
            return fault;
    return GATE_FAULT_NONE;
}

static CommentPolicy read_comment_policy(const cJSON *gate) {
    const char *when = json_text(gate, "comment");
    if (text_equal(when, "always"))
        return COMMENT_ALWAYS;
    return text_equal(when, "never") ? COMMENT_NEVER : COMMENT_ON_FAILURE;
}

static GateDetails read_details(const cJSON *gate) {
    const cJSON *accepted = json_get(gate, "accepted");
    GateDetails details = {
        .base = text_or_empty(gate, "base"),
        .head = text_or_empty(gate, "head"),
        .change = text_or_empty(gate, "change"),
        .fault = read_fault(gate),
        .skipped = json_get(gate, "skipped") != NULL,
        .skip_reason = text_or_empty(gate, "skipped"),
        .accepted = accepted != NULL,
        .accepted_by = text_or_empty(accepted, "by"),
        .accept_reason = text_or_empty(accepted, "reason"),
        .accept_label = text_or_empty(gate, "accept_label"),
        .accept_trailer = text_or_empty(gate, "accept_trailer"),
        .fail_on_unsure = json_flag(gate, "fail_on_unsure", false),
        .comment = read_comment_policy(gate),
        .reproduce = text_or_empty(gate, "reproduce"),
    };
    json_to_size(json_get(gate, "number"), &details.pull_number);
    for (const cJSON *item = json_first_item(gate, "changed_keys"); item; item = item->next)
        if (json_text(item, "key"))
            *PUSH(details.changed_keys, details.changed_key_count) =
                (ChangedKey){json_text(item, "key"), json_text(item, "base"), json_text(item, "head")};
    json_read_texts(gate, "notes", &details.notes);
    return details;
}

GateResult gate_result_read(cJSON *json) {
    GateResult result = {
        .json = json,
        .has_error = json_get(json, "error") != NULL,
        .error = text_or_empty(json, "error"),
        .summary = text_or_empty(json, "summary"),
        .advice = text_or_empty(json, "advice"),
        .model = text_or_empty(json_first_item(json, "rows"), "model"),
        .cpu = text_or_empty(json_get(json, "machine"), "cpu"),
        .excerpts = json_get(json, "outputs"),
        .has_gate = json_get(json, "gate") != NULL,
        .gate = read_details(json_get(json, "gate")),
    };
    result.has_verdict = read_verdict(json, &result.verdict);
    for (const cJSON *item = json_first_item(json, "rows"); item; item = item->next)
        *PUSH(result.rows, result.row_count) = read_row(item);
    for (const cJSON *item = json_first_item(json, "culprits"); item; item = item->next)
        *PUSH(result.culprits, result.culprit_count) = read_culprit(item);
    read_findings(json, &result.findings);
    paired_profile_read_json(&result.profile, json);
    json_read_texts(json, "not_checked", &result.not_checked);
    return result;
}

void gate_result_release(GateResult *result) {
    free(result->rows);
    free(result->culprits);
    findings_release(&result->findings);
    paired_profile_release(&result->profile);
    strings_release(&result->not_checked);
    free(result->gate.changed_keys);
    strings_release(&result->gate.notes);
    cJSON_Delete(result->json);
    *result = (GateResult){0};
}

/* Returns the copy of `text` that the object holds. */
static const char *replace_text(cJSON *object, const char *key, const char *text) {
    cJSON_DeleteItemFromObjectCaseSensitive(object, key);
    json_add_text(object, key, text);
    return text_or_empty(object, key);
}

void gate_result_set_error(GateResult *result, const char *message) {
    result->has_error = true;
    result->error = replace_text(result->json, "error", message);
}

void gate_result_set_summary(GateResult *result, const char *sentence) {
    result->summary = replace_text(result->json, "summary", sentence);
}

void gate_result_drop_verdict(GateResult *result) {
    result->has_verdict = false;
    cJSON_DeleteItemFromObjectCaseSensitive(result->json, "verdict");
}
