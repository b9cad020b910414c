/* Ranks the shards by their parsed results, and joins their JSON, so that unknown members survive. */
#include "results/gate/combine.h"

#include <math.h>

#include "common/util/alloc.h"

/* In rising order of a shard's claim to stand for the whole job. */
typedef enum { SHARD_MISSING, SHARD_WITHOUT_VERDICT, SHARD_WITH_VERDICT, SHARD_WITH_ERROR } ShardState;

/* How bad a shard's result is. The members are compared in this order. */
typedef struct {
    ShardState state;
    Verdict verdict; /* of the worst gated row */
    double size_pct; /* of that row's change */
} Severity;

static bool is_worse(Severity a, Severity b) {
    if (a.state != b.state)
        return a.state > b.state;
    if (a.verdict != b.verdict)
        return a.verdict > b.verdict;
    return a.size_pct > b.size_pct;
}

/* The size of an unsure row is the largest slowdown that its interval allows. */
static double row_size_pct(const GateRow *row) {
    if (row->verdict == VERDICT_UNSURE)
        return fmax(row->slowdown.high, 0);
    return isnan(row->slowdown.pct) ? 0 : fabs(row->slowdown.pct);
}

static Severity severity_of(const GateResult *shard) {
    if (!cJSON_IsObject(shard->json))
        return (Severity){.state = SHARD_MISSING};
    if (shard->has_error)
        return (Severity){.state = SHARD_WITH_ERROR};
    Severity worst = {.state = SHARD_WITHOUT_VERDICT};
    for (const GateRow *row = shard->rows; row < shard->rows + shard->row_count; row++) {
        Severity severity = {SHARD_WITH_VERDICT, row->verdict, row_size_pct(row)};
        if (row->gated && row->has_verdict && is_worse(severity, worst))
            worst = severity;
    }
    return worst;
}

/* A copy of the worst shard's JSON, or an empty object if all are missing. The first of equals wins. */
static cJSON *copy_worst(const GateResult *shards, size_t count) {
    const cJSON *json = NULL;
    Severity worst = {.state = SHARD_MISSING};
    for (size_t i = 0; i < count; i++) {
        Severity severity = severity_of(&shards[i]);
        if (is_worse(severity, worst)) {
            worst = severity;
            json = shards[i].json;
        }
    }
    return json ? cJSON_Duplicate(json, true) : cJSON_CreateObject();
}

static bool array_contains(const cJSON *array, const cJSON *item) {
    for (const cJSON *each = array->child; each; each = each->next)
        if (cJSON_Compare(each, item, true))
            return true;
    return false;
}

/* Replaces the list `key` with the items that the shards have under that key. `parent` names the member that
 * holds the list, or is NULL for the result itself. A list that no shard has is not added. */
static void join_list(cJSON *whole, const GateResult *shards, size_t count, const char *parent,
                      const char *key) {
    cJSON *owner = parent ? cJSON_GetObjectItemCaseSensitive(whole, parent) : whole;
    if (!cJSON_IsObject(owner))
        return;
    cJSON *joined = NULL;
    for (size_t i = 0; i < count; i++) {
        const cJSON *list = json_get(parent ? json_get(shards[i].json, parent) : shards[i].json, key);
        if (!list || !cJSON_IsArray(list))
            continue;
        if (!joined)
            joined = cJSON_CreateArray();
        for (const cJSON *item = list->child; item; item = item->next)
            if (!array_contains(joined, item))
                cJSON_AddItemToArray(joined, cJSON_Duplicate(item, true));
    }
    if (joined) {
        cJSON_DeleteItemFromObjectCaseSensitive(owner, key);
        cJSON_AddItemToObject(owner, key, joined);
    }
}

/* Joins the shards' profiles, with the largest growth first again. */
static void join_profiles(cJSON *whole, const GateResult *shards, size_t count) {
    if (!json_get(whole, "functions"))
        return;
    PairedProfile joined = {0};
    for (size_t i = 0; i < count; i++)
        paired_profile_read_json(&joined, shards[i].json);
    cJSON *members = cJSON_CreateObject();
    paired_profile_to_json(&joined, members);
    json_merge(whole, members);
    cJSON_Delete(members);
    paired_profile_release(&joined);
}

/* If a shard is missing, the whole is an error and has no verdict. A shard's own error is more telling, so
 * that one stays. */
static void report_missing(cJSON *whole, const GateResult *shards, size_t count) {
    Buf missing = {0};
    for (size_t i = 0; i < count; i++)
        if (!cJSON_IsObject(shards[i].json))
            buf_printf(&missing, "%s%zu", missing.length ? ", " : "", i + 1);
    if (missing.length && !json_get(whole, "error")) {
        char *message = xprintf(
            "of %zu shards, these are missing or did not finish: %s. All need the same commits and options",
            count, missing.data);
        cJSON_DeleteItemFromObjectCaseSensitive(whole, "verdict");
        cJSON_DeleteItemFromObjectCaseSensitive(whole, "summary");
        cJSON_DeleteItemFromObjectCaseSensitive(whole, "error");
        json_add_text(whole, "error", message);
        free(message);
    }
    buf_release(&missing);
}

GateResult gate_combine_shards(cJSON *shards) {
    static const char *const LISTS[] = {"rows",   "results", "findings", "culprits",
                                        "points", "skipped", "outputs",  "not_checked"};
    GateResult *results = NULL;
    size_t count = 0;
    while (shards->child)
        *PUSH(results, count) = gate_result_read(cJSON_DetachItemFromArray(shards, 0));
    cJSON_Delete(shards);

    cJSON *whole = copy_worst(results, count);
    for (size_t i = 0; i < COUNT_OF(LISTS); i++)
        join_list(whole, results, count, NULL, LISTS[i]);
    join_list(whole, results, count, "gate", "notes");
    join_profiles(whole, results, count);
    json_add_size(whole, "shards", count);
    report_missing(whole, results, count);

    for (size_t i = 0; i < count; i++)
        gate_result_release(&results[i]);
    free(results);
    return gate_result_read(whole);
}
