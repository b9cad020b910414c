/* Imported results as a page and as JSON. Users' scripts rely on the JSON members, so none may be removed or
 * renamed. */
#include "reports/commands/import.h"

#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "reports/render/wording.h"

/* Nobody reads a page with more. The JSON has every result. */
enum { MOST_SHOWN = 1000 };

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
            json_add_text(absent, info->name, summary_result_why_absent(entry, metric));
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

static void write_json_results(const ImportReport *report, const SummaryTable *summary) {
    for (size_t i = 0; i < summary->count; i++) {
        cJSON *object = cJSON_CreateObject();
        add_result(object, &summary->entries[i]);
        char *text = json_print(object);
        buf_puts(report->out, report->count + i ? "," : "{\"results\":[");
        buf_puts(report->out, text);
        free(text);
        cJSON_Delete(object);
    }
}

static void write_json_ending(const ImportReport *report, const Findings *findings, const char *store_path,
                              size_t added) {
    cJSON *others = cJSON_CreateObject();
    findings_to_json(findings, others);
    json_add_text(others, "run", report->first_run);
    json_add_text(others, "store", store_path);
    json_add_size(others, "added", added);
    char *text = json_print(others);
    buf_printf(report->out, "],%s\n", text + strlen("{"));
    free(text);
    cJSON_Delete(others);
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

static void add_tables(Page *page, const SummaryResult *entries, size_t count) {
    for (size_t first = 0, next = 0; first < count; first = next) {
        while (next < count && in_same_table(&entries[first], &entries[next]))
            next++;
        add_title(page, &entries[first]);
        add_table(page, &entries[first], next - first);
    }
}

void import_report_add(ImportReport *report, const SummaryTable *summary) {
    if (!report->count && summary->count)
        memcpy(report->first_run, summary->entries->run, sizeof report->first_run);
    if (!report->format->lay_out)
        write_json_results(report, summary);
    else if (report->count < MOST_SHOWN)
        add_tables(&report->page, summary->entries, MIN(summary->count, MOST_SHOWN - report->count));
    report->count += summary->count;
}

void import_report_finish(ImportReport *report, const Findings *findings, const char *store_path,
                          size_t added) {
    if (!report->format->lay_out) {
        write_json_ending(report, findings, store_path, added);
        return;
    }
    Strings *notes = page_add_block(&report->page, BLOCK_LINES, 0, 0);
    if (report->count > MOST_SHOWN)
        strings_adopt(notes, xprintf("Only the first %d of %zu results are shown. --format json lists all.",
                                     MOST_SHOWN, report->count));
    strings_add(notes, "These are the engine's own figures, and they are unpaired.");
    notes_add_findings(notes, findings);
    if (!store_path)
        strings_add(notes, "Nothing was stored, since this is a dry run.");
    else if (added)
        strings_adopt(notes, xprintf("Stored in %s: %zu new of %zu.", store_path, added, report->count));
    else
        strings_adopt(notes, xprintf("Nothing was added: %s has them already.", store_path));
    page_emit(&report->page, report->format, report->out);
}

void import_report_discard(ImportReport *report) {
    page_release(&report->page);
    buf_release(report->out);
}
