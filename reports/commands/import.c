#include "reports/commands/import.h"

#include <math.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "reports/run/sections.h"

void summary_result_add_json(cJSON *object, const SummaryResult *entry) {
    cJSON *params = case_dimensions_params(entry->shape);
    json_merge(params, entry->params);
    json_add_text(object, "target", entry->label);
    json_add_text(object, "case", entry->case_name);
    json_add_text(object, "model", entry->model);
    cJSON_AddItemToObject(object, "params", params);
    json_add_text(object, "pairing", UNPAIRED);
}

static void add_result(cJSON *object, const SummaryResult *entry) {
    summary_result_add_json(object, entry);
    cJSON *metrics = cJSON_AddObjectToObject(object, "metrics"),
          *units = cJSON_AddObjectToObject(object, "unit");
    cJSON *absent = cJSON_AddObjectToObject(object, "absent");
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        const MetricInfo *info = &METRICS[metric];
        const Estimate *figure = &entry->figures[metric];
        if (entry->untimed & METRIC_BIT(metric))
            json_add_text(absent, info->name, UNTIMED_REASON);
        if (!(entry->has & METRIC_BIT(metric)))
            continue;
        cJSON *numbers = cJSON_AddObjectToObject(metrics, info->name);
        cJSON_AddNumberToObject(numbers, "value", figure->value);
        cJSON_AddNumberToObject(numbers, "low", figure->low);
        cJSON_AddNumberToObject(numbers, "high", figure->high);
        cJSON_AddNumberToObject(numbers, "samples", figure->samples ? (double)figure->samples : NAN);
        json_add_text(numbers, "unit", info->unit);
        json_add_text(units, info->name, info->unit);
    }
    cJSON_AddTrueToObject(object, "own_figures");
    json_add_text(object, "form", entry->form);
    json_add_text(object, "version", entry->version);
    json_add_text(object, "commit", entry->revision.commit);
    json_add_text(object, "machine", entry->hardware);
    json_add_text(object, "run", entry->run);
}

static void write_json(const SummaryTable *summary, const char *store_path, size_t added, Buf *out) {
    cJSON *root = cJSON_CreateObject(), *results = cJSON_AddArrayToObject(root, "results");
    for (size_t i = 0; i < summary->count; i++)
        add_result(json_push_object(results), &summary->entries[i]);
    findings_to_json(&summary->findings, root);
    json_add_text(root, "run", summary->entries->run);
    json_add_text(root, "store", store_path);
    json_add_size(root, "added", added);
    json_emit(out, root);
}

static void add_title(Page *page, const SummaryResult *entry) {
    Strings *title = page_add_block(page, BLOCK_TITLE, 0, 0);
    strings_adopt(
        title, xprintf("%s%s%s", entry->label, entry->model ? " on " : "", entry->model ? entry->model : ""));
    Buf line = {0};
    buf_printf(&line, "run %.8s, from %s", entry->run, entry->form);
    if (entry->revision.commit)
        buf_printf(&line, ", at %.*s", entry->revision.parents ? 12 : 64, entry->revision.commit);
    if (entry->hardware)
        buf_printf(&line, ", on %s", entry->hardware);
    strings_adopt(title, buf_take(&line));
}

static void add_table(Page *page, const SummaryResult *entries, size_t count) {
    MetricSet shown = 0;
    for (size_t i = 0; i < count; i++)
        shown |= entries[i].has | entries[i].untimed;
    const char *headings[METRIC_COUNT + 2] = {"case"};
    size_t columns = 1;
    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        if (shown & METRIC_BIT(metric))
            headings[columns++] = METRICS[metric].title;
    Strings *cells = page_add_table(page, headings, 1);
    for (const SummaryResult *entry = entries; entry < entries + count; entry++) {
        strings_add(cells, entry->case_name);
        for (Metric metric = 0; metric < METRIC_COUNT; metric++)
            if (shown & METRIC_BIT(metric))
                strings_adopt(
                    cells, number_text(entry->has & METRIC_BIT(metric) ? entry->figures[metric].value : NAN));
    }
}

void report_import(const ReportFormat *format, const SummaryTable *summary, const char *store_path,
                   size_t added, Buf *out) {
    if (!format->lay_out) {
        write_json(summary, store_path, added, out);
        return;
    }
    Page page = {0};
    const SummaryResult *end = summary->entries + summary->count;
    for (const SummaryResult *first = summary->entries, *next = first; first < end; first = next) {
        while (next < end && text_equal(next->run, first->run) && text_equal(next->label, first->label) &&
               text_equal(next->model, first->model) && next->form == first->form)
            next++;
        add_title(&page, first);
        add_table(&page, first, (size_t)(next - first));
    }
    Strings *notes = page_add_block(&page, BLOCK_LINES, 0, 0);
    strings_add(notes, "These are the engine's own figures, and they are unpaired.");
    notes_add_findings(notes, &summary->findings);
    strings_adopt(notes, !store_path ? xstrdup("Nothing was stored, since this is a dry run.")
                         : added ? xprintf("Stored in %s: %zu new of %zu.", store_path, added, summary->count)
                                 : xprintf("Nothing was added: %s has them already.", store_path));
    page_emit(&page, format, out);
}
