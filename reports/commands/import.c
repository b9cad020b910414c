/* Imported results as a page and as JSON. Users' scripts rely on the JSON members, so none may be removed or
 * renamed. */
#include "reports/commands/import.h"

#include <math.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "reports/render/page.h"
#include "reports/render/wording.h"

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
    /* A commit that the repository has is abbreviated. Any other name of a version is shown at length. */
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

static bool in_same_table(const SummaryResult *a, const SummaryResult *b) {
    return text_equal(a->run, b->run) && text_equal(a->label, b->label) && text_equal(a->model, b->model) &&
           a->form == b->form;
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
        while (next < end && in_same_table(first, next))
            next++;
        add_title(&page, first);
        add_table(&page, first, (size_t)(next - first));
    }
    Strings *notes = page_add_block(&page, BLOCK_LINES, 0, 0);
    strings_add(notes, "These are the engine's own figures, and they are unpaired.");
    notes_add_findings(notes, &summary->findings);
    if (!store_path)
        strings_add(notes, "Nothing was stored, since this is a dry run.");
    else if (added)
        strings_adopt(notes, xprintf("Stored in %s: %zu new of %zu.", store_path, added, summary->count));
    else
        strings_adopt(notes, xprintf("Nothing was added: %s has them already.", store_path));
    page_emit(&page, format, out);
}
