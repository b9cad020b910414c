/* What a result means, and how those of shards are joined. */
#include "reports/gate/outcome.h"

#include <math.h>

#include "common/cli/program.h"
#include "common/util/alloc.h"
#include "common/util/text.h"

static bool could_be_large_in(const cJSON *result) {
    const cJSON *row = NULL;
    cJSON_ArrayForEach(row, json_get(result, "rows")) {
        if (json_flag(row, "could_be_large", false))
            return true;
    }
    return false;
}

static Outcome judge(const cJSON *result, const char *verdict, bool could_be_large) {
    const cJSON *gate = json_get(result, "gate");
    if (text_equal(verdict, "broken"))
        return OUTCOME_FAILED;
    if (text_equal(verdict, "slower"))
        return json_get(gate, "accepted") ? OUTCOME_ACCEPTED : OUTCOME_FAILED;
    return text_equal(verdict, "unsure") && (could_be_large || json_flag(gate, "fail_on_unsure", !gate))
               ? OUTCOME_UNSURE
               : OUTCOME_PASSED;
}

Outcome outcome_of(const cJSON *result) {
    return json_get(result, "error") ? OUTCOME_ERROR
           : json_find(result, "gate.skipped")
               ? OUTCOME_SKIPPED
               : judge(result, json_text(result, "verdict"), could_be_large_in(result));
}

Outcome outcome_of_row(const cJSON *result, const cJSON *row) {
    const char *verdict = json_text(row, "verdict");
    Outcome outcome = judge(result, verdict, json_flag(row, "could_be_large", false));
    bool decides = json_flag(row, "gated", false) &&
                   !(text_equal(verdict, "unsure") && outcome_of(result) != OUTCOME_UNSURE);
    return decides ? outcome : OUTCOME_SKIPPED;
}

bool outcome_is_news(const cJSON *result) {
    return outcome_status(outcome_of(result)) != STATUS_OK || json_find(result, "gate.changed_keys.key") ||
           (outcome_of(result) == OUTCOME_PASSED && text_equal(json_text(result, "verdict"), "unsure"));
}

const char *outcome_name(Outcome outcome) {
    static const char *const NAMES[] = {"skipped", "passed", "accepted", "unsure", "failed", "error"};
    return NAMES[outcome];
}

int outcome_status(Outcome outcome) {
    static const int STATUSES[] = {[OUTCOME_UNSURE] = STATUS_UNSURE,
                                   [OUTCOME_FAILED] = STATUS_REGRESSION,
                                   [OUTCOME_ERROR] = STATUS_ERROR};
    return STATUSES[outcome];
}

/* For an unsure row, the largest slowdown that it leaves open. */
static double size_of(const cJSON *row, Verdict verdict) {
    return verdict == VERDICT_UNSURE ? fmax(json_number(row, "high", INFINITY), 0)
                                     : fabs(json_number(row, "slowdown_pct", 0));
}

/* The shard that speaks for the job has the worst verdict, and the largest slowdown among those. */
static double weight_of(const cJSON *part) {
    if (json_get(part, "error"))
        return INFINITY;
    double weight = cJSON_IsObject(part) ? -1 : -2;
    const cJSON *row = NULL;
    cJSON_ArrayForEach(row, json_get(part, "rows")) {
        for (Verdict verdict = 0; verdict <= VERDICT_BROKEN; verdict++)
            if (json_flag(row, "gated", false) &&
                text_equal(json_text(row, "verdict"), verdict_name(verdict)))
                weight = fmax(weight, 2 * verdict + atan(size_of(row, verdict)));
    }
    return weight;
}

static void join_lists(cJSON *whole, const cJSON *parts, const char *key, const char *path) {
    cJSON *joined = cJSON_CreateArray();
    const cJSON *part = NULL, *item = NULL, *held = NULL;
    bool any = false;
    cJSON_ArrayForEach(part, parts) {
        const cJSON *list = json_get(path ? json_get(part, path) : part, key);
        any |= cJSON_IsArray(list);
        for (item = cJSON_IsArray(list) ? list->child : NULL; item; item = item->next) {
            for (held = joined->child; held && !cJSON_Compare(held, item, true);)
                held = held->next;
            if (!held)
                cJSON_AddItemToArray(joined, cJSON_Duplicate(item, true));
        }
    }
    cJSON *owner = path ? cJSON_GetObjectItemCaseSensitive(whole, path) : whole;
    if (any && owner) {
        cJSON_DeleteItemFromObjectCaseSensitive(owner, key);
        cJSON_AddItemToObject(owner, key, joined);
    } else {
        cJSON_Delete(joined);
    }
}

cJSON *outcome_combine(const cJSON *parts) {
    const cJSON *part = NULL, *speaker = parts->child;
    Buf missing = {0};
    size_t count = 0;
    cJSON_ArrayForEach(part, parts) {
        count++;
        if (!cJSON_IsObject(part))
            buf_printf(&missing, "%s%zu", missing.length ? ", " : "", count);
        speaker = weight_of(part) > weight_of(speaker) ? part : speaker;
    }
    cJSON *whole = cJSON_IsObject(speaker) ? cJSON_Duplicate(speaker, true) : cJSON_CreateObject();
    static const char *const LISTS[] = {"rows",   "results", "findings", "culprits",
                                        "points", "skipped", "outputs",  "not_checked"};
    for (size_t i = 0; i < COUNT_OF(LISTS); i++)
        join_lists(whole, parts, LISTS[i], NULL);
    join_lists(whole, parts, "notes", "gate");
    json_add_size(whole, "shards", count);
    if (missing.length && !json_get(whole, "error")) {
        char *message = xprintf(
            "of %zu shards, these are missing or did not finish: %s. All need the same commits and options",
            count, missing.data);
        json_add_text(whole, "error", message);
        cJSON_DeleteItemFromObjectCaseSensitive(whole, "verdict");
        cJSON_DeleteItemFromObjectCaseSensitive(whole, "summary");
        free(message);
    }
    buf_release(&missing);
    return whole;
}
