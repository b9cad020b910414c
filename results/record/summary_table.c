#include "results/record/summary_table.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/secrets.h"

SummaryResult *summary_table_add(SummaryTable *summary, const char *name, size_t at) {
    SummaryResult *result = PUSH(summary->entries, summary->count);
    *result = (SummaryResult){
        .at = at, .name = xstrdup(name), .params = cJSON_CreateObject(), .settings = cJSON_CreateObject()};
    return result;
}

void summary_table_add_finding(SummaryTable *summary, const char *code, const char *remedy, char *evidence) {
    findings_add(&summary->findings,
                 &(Finding){code, evidence, (char *)remedy, .proven = true, .cost_pct = NAN});
    free(evidence);
}

void summary_table_drop(SummaryTable *summary, size_t count) {
    for (size_t i = 0; i < count; i++)
        summary_result_release(&summary->entries[i]);
    summary->count -= count;
    if (count)
        memmove(summary->entries, summary->entries + count, summary->count * sizeof *summary->entries);
}

void summary_table_release(SummaryTable *summary) {
    summary_table_drop(summary, summary->count);
    findings_release(&summary->findings);
    free(summary->entries);
    *summary = (SummaryTable){0};
}

void summary_result_set_dimensions(SummaryResult *result, CaseDimensions dimensions) {
    char *name = case_dimensions_name(dimensions);
    snprintf(result->case_name, sizeof result->case_name, "%s", name);
    result->shape = dimensions;
    free(name);
}

static void set_figure(SummaryResult *result, Metric metric, double value) {
    result->figures[metric] = (Estimate){.value = value, .low = NAN, .high = NAN};
    result->has |= METRIC_BIT(metric);
    result->untimed &= ~METRIC_BIT(metric);
}

bool summary_result_set(SummaryResult *result, Metric metric, double value) {
    bool measured = isnormal(value) && value > 0;
    if (measured)
        set_figure(result, metric, value);
    else
        result->untimed |= METRIC_BIT(metric) & ~result->has;
    return measured;
}

const char *summary_result_why_absent(const SummaryResult *result, Metric metric) {
    return result->impossible & METRIC_BIT(metric) ? "its time is too short for the tokens that it counts"
                                                   : "its time is zero or not finite";
}

void summary_result_set_failures(SummaryResult *result, double failed, double requests) {
    if (failed >= 0 && failed <= requests && isnormal(requests))
        set_figure(result, METRIC_FAILED_PCT, 100 * failed / requests);
}

void summary_result_set_text(char **field, const char *text) {
    if (!text || !*text)
        return;
    char *copy = secrets_redact(text);
    free(*field);
    *field = copy;
}

void summary_result_release(SummaryResult *result) {
    char *texts[] = {result->name, result->label, result->model, result->version, result->hardware};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        free(texts[i]);
    cJSON_Delete(result->params);
    cJSON_Delete(result->settings);
    revision_release(&result->revision);
}

char *target_label_of(const char *name, const cJSON *params) {
    Buf label = {0};
    buf_puts(&label, name);
    const cJSON *param = NULL;
    cJSON_ArrayForEach(param, params) {
        char *value = json_to_text(param);
        buf_printf(&label, ",%s=%s", param->string ? param->string : "", value);
        free(value);
    }
    return buf_take(&label);
}
