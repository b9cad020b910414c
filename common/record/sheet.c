#include "common/record/sheet.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/secrets.h"
#include "common/base/text.h"

const char UNTIMED_REASON[] = "its time is zero or not finite";

Entry *sheet_add(Sheet *sheet, const char *name, size_t at) {
    Entry *entry = PUSH(sheet->entries, sheet->count);
    *entry = (Entry){
        .at = at, .name = xstrdup(name), .params = cJSON_CreateObject(), .settings = cJSON_CreateObject()};
    return entry;
}

void sheet_add_finding(Sheet *sheet, const char *code, const char *remedy, char *evidence) {
    findings_add(&sheet->findings,
                 &(Finding){code, evidence, (char *)remedy, .proven = true, .cost_pct = NAN});
    free(evidence);
}

void sheet_release(Sheet *sheet) {
    for (size_t i = 0; i < sheet->count; i++)
        entry_release(&sheet->entries[i]);
    findings_release(&sheet->findings);
    free(sheet->entries);
    *sheet = (Sheet){0};
}

static void add_part(Buf *name, const char *tag, double number) {
    if (number != 0)
        buf_printf(name, isnan(number) ? "%s" : "%s%.9g", tag, number);
}

void entry_set_shape(Entry *entry, Shape shape) {
    Buf name = {0};
    add_part(&name, "pp", shape.prompt_tokens);
    add_part(&name, name.length ? "+tg" : "tg", shape.tokens);
    add_part(&name, "@d", shape.depth);
    add_part(&name, "@b", shape.batch);
    add_part(&name, "@c", shape.concurrency);
    add_part(&name, "@r", round(shape.rate * 1000) / 1000);
    snprintf(entry->case_name, sizeof entry->case_name, "%s", buf_text(&name));
    entry->shape = shape;
    buf_release(&name);
}

static void set_figure(Entry *entry, Metric metric, double value) {
    entry->figures[metric] = (Figure){.value = value, .low = NAN, .high = NAN};
    entry->has |= METRIC_BIT(metric);
    entry->untimed &= ~METRIC_BIT(metric);
}

bool entry_set(Entry *entry, Metric metric, double value) {
    bool measured = isnormal(value) && value > 0;
    if (measured)
        set_figure(entry, metric, value);
    else
        entry->untimed |= METRIC_BIT(metric) & ~entry->has;
    return measured;
}

void entry_set_failures(Entry *entry, double failed, double requests) {
    if (failed >= 0 && failed <= requests && isnormal(requests))
        set_figure(entry, METRIC_FAILED_PCT, 100 * failed / requests);
}

void entry_set_text(char **field, const char *text) {
    if (!text || !*text)
        return;
    char *copy = secrets_redact(text);
    free(*field);
    *field = copy;
}

void entry_release(Entry *entry) {
    char *texts[] = {entry->name, entry->label, entry->model, entry->version, entry->hardware};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        free(texts[i]);
    cJSON_Delete(entry->params);
    cJSON_Delete(entry->settings);
    revision_release(&entry->revision);
}

static double take_part(const char **at, const char *tag) {
    const char *digits = text_after(*at, tag);
    if (!digits)
        return 0;
    *at = digits + strspn(digits, "0123456789.");
    return *at > digits ? strtod(digits, NULL) : NAN;
}

Shape shape_of_name(const char *name) {
    Shape shape = {.prompt_tokens = take_part(&name, "pp")};
    shape.tokens = take_part(&name, *name == '+' ? "+tg" : "tg");
    shape.depth = take_part(&name, "@d");
    shape.batch = take_part(&name, "@b");
    shape.concurrency = take_part(&name, "@c");
    shape.rate = take_part(&name, "@r");
    return shape;
}

cJSON *shape_params(Shape shape) {
    cJSON *params = cJSON_CreateObject();
    cJSON_AddNumberToObject(params, "prompt_tokens", shape.prompt_tokens == 0 ? 1 : shape.prompt_tokens);
    cJSON_AddNumberToObject(params, "max_tokens", shape.tokens == 0 ? 1 : shape.tokens);
    cJSON_AddNumberToObject(params, "context_tokens", shape.depth);
    const char *load = shape.batch > 0 ? "batch" : shape.concurrency > 0 ? "concurrency" : "rate";
    double amount = shape.batch + shape.concurrency + shape.rate;
    if (amount > 0)
        cJSON_AddNumberToObject(params, load, amount);
    return params;
}

void case_names_add(Strings *names, const Strings *typed) {
    for (size_t i = 0; i < typed->count; i++) {
        Strings words = {0};
        strings_split(&words, typed->items[i], " ");
        char *joined = strings_join(&words, "");
        text_lower(joined);
        strings_split(names, joined, ",");
        free(joined);
        strings_release(&words);
    }
}

char *label_of(const char *name, const cJSON *params) {
    Buf label = {0};
    buf_puts(&label, name);
    const cJSON *param = NULL;
    cJSON_ArrayForEach(param, params) {
        char *value = cJSON_IsString(param) ? xstrdup(param->valuestring) : json_print(param);
        buf_printf(&label, ",%s=%s", param->string ? param->string : "", value);
        free(value);
    }
    return buf_take(&label);
}
