#include "results/import/import.h"

#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "results/import/importer.h"
#include "results/import/llama_banner.h"
#include "results/import/llama_bench.h"
#include "results/store/llama_bench_database.h"
#include "results/text/paste.h"

static const Importer *const IMPORTERS[] = {
    &LLAMA_BENCH_MARKDOWN, &LLAMA_BENCH_CSV, &LLAMA_BENCH_JSON, &LLAMA_BENCH_SQL, &LLAMA_BATCHED_BENCH,
    &LLAMA_TIMINGS,        &LLAMA_CLI,       &LLAMA_SERVER_API, &OLLAMA_VERBOSE,  &OLLAMA_API,
    &VLLM_BENCH,           &GUIDELLM,        &SPICE_CHAT};
static const char DATABASE_FORM[] = "llama-bench SQLite";

static void set_form_of_new_results(SummaryTable *summary, const char *form) {
    for (size_t i = summary->count; i && !summary->entries[i - 1].form; i--)
        summary->entries[i - 1].form = form;
}

static void take_object(void *summary, const FoundObject *found) {
    for (size_t i = 0; i < COUNT_OF(IMPORTERS) && !importer_is_refused(summary); i++)
        if (IMPORTERS[i]->read_object) {
            IMPORTERS[i]->read_object(summary, found);
            set_form_of_new_results(summary, IMPORTERS[i]->name);
        }
}

static void take_database_row(void *summary, const cJSON *row) {
    llama_bench_add_test(summary, row, 0);
    set_form_of_new_results(summary, DATABASE_FORM);
}

static int by_offset(const void *a, const void *b) {
    size_t first = ((const SummaryResult *)a)->at, second = ((const SummaryResult *)b)->at;
    return (first > second) - (first < second);
}

static void read_objects(SummaryTable *summary, const char *text) {
    SkippedObjects skipped = embedded_json_each(text, take_object, summary);
    if (skipped.invalid)
        importer_warn(summary, "cut-short", "Any result in it was left out.",
                      xstrdup("has a JSON object that is cut short or is not valid JSON"));
    if (skipped.oversized)
        importer_warn(summary, "too-large", "Any result in it was left out.",
                      xprintf("has a JSON object with more than %d members", MOST_MEMBERS));
}

static void read_text(SummaryTable *summary, const char *text) {
    TableCells cells = table_cells_split(text);
    for (size_t i = 0; i < COUNT_OF(IMPORTERS) && !importer_is_refused(summary); i++) {
        if (IMPORTERS[i]->read_text)
            IMPORTERS[i]->read_text(summary, text);
        if (IMPORTERS[i]->read_cells)
            IMPORTERS[i]->read_cells(summary, cells.items, cells.count);
        set_form_of_new_results(summary, IMPORTERS[i]->name);
    }
    table_cells_release(&cells);
    read_objects(summary, text);
    if (summary->count)
        qsort(summary->entries, summary->count, sizeof *summary->entries, by_offset);
    llama_banner_describe(summary, text);
}

static int by_key(const void *a, const void *b) {
    return strcmp((*(cJSON *const *)a)->string, (*(cJSON *const *)b)->string);
}

/* Sorts by key, so that the same parameters in another order of columns give the same series. */
static void sort_members(cJSON *object) {
    cJSON **members = NULL;
    size_t count = 0;
    /* NOLINTBEGIN(bugprone-sizeof-expression): the elements are pointers. */
    while (object->child)
        *PUSH(members, count) = cJSON_DetachItemViaPointer(object, object->child);
    if (count)
        qsort(members, count, sizeof *members, by_key);
    /* NOLINTEND(bugprone-sizeof-expression) */
    for (size_t i = 0; i < count; i++)
        cJSON_AddItemToArray(object, members[i]);
    free(members);
}

static void name_result(SummaryResult *result, const ImportNames *names) {
    summary_result_set_text(&result->name, names->target);
    summary_result_set_text(&result->model, names->model);
    summary_result_set_text(&result->hardware, names->machine);
    summary_result_set_text(&result->revision.commit, names->commit);
    sort_members(result->params);
    result->label = target_label_of(result->name, result->params);
}

static bool fail_for_no_results(const char *path, size_t untimed, const Findings *warnings, Error *err) {
    error_set(err, "no results in %s", paste_name(path));
    if (untimed)
        error_append(err,
                     ": its timings are zero or not finite, which is no measurement. The engine's timers "
                     "may be off (no_perf in llama.cpp), or no request succeeded");
    else if (warnings->count)
        error_append(err, ": it %s", warnings->items[0].evidence);
    error_append(err, ".\nLooked for: %s", DATABASE_FORM);
    for (size_t i = 0; i < COUNT_OF(IMPORTERS); i++)
        error_append(err, ", %s", IMPORTERS[i]->name);
    return false;
}

/* Moves the results that have a figure from `found` to `summary`. Returns how many of the others had a time
 * that was zero or not finite. */
static size_t move_measured_results(SummaryTable *summary, SummaryTable *found, const ImportNames *names) {
    size_t untimed = 0;
    for (size_t i = 0; i < found->count; i++) {
        SummaryResult *result = &found->entries[i];
        if (result->has & ~METRIC_BIT(METRIC_FAILED_PCT)) {
            name_result(result, names);
            *PUSH(summary->entries, summary->count) = *result;
            *result = (SummaryResult){0};
        } else if (result->untimed) {
            untimed++;
        }
    }
    return untimed;
}

/* Reads `bytes` as a SQLite database or as text. It may release `bytes`, which can be large. */
static bool read_bytes(SummaryTable *found, const char *path, Buf *bytes, Error *err) {
    if (!bytes->length)
        return FAIL(err, "no results in %s: it is empty", paste_name(path));
    if (text_equal(bytes->data, "SQLite format 3")) {
        if (!llama_bench_database_each(bytes, take_database_row, found, err))
            return FAIL_IN(err, "%s", paste_name(path));
    } else {
        char *text = paste_repair(bytes->data, bytes->length);
        buf_release(bytes);
        read_text(found, text);
        free(text);
    }
    if (importer_is_refused(found))
        return FAIL(err, "%s: %s", paste_name(path), found->findings.items[0].evidence);
    return true;
}

/* Moves the results and warnings of one file from `found` to `summary`. */
static bool add_results(SummaryTable *summary, SummaryTable *found, const char *path,
                        const ImportNames *names, Error *err) {
    llama_bench_add_swept_parameters(found);
    size_t before = summary->count, untimed = move_measured_results(summary, found, names);
    if (summary->count == before)
        return fail_for_no_results(path, untimed, &found->findings, err);
    if (untimed)
        summary_table_add_finding(
            summary, "no-time", "They were left out. The engine's timers may be off.",
            xprintf("%s has results whose times are zero or not finite: %zu", paste_name(path), untimed));
    for (size_t i = 0; i < found->findings.count; i++) {
        const Finding *warning = &found->findings.items[i];
        summary_table_add_finding(summary, warning->code, warning->remedy,
                                  xprintf("%s %s", paste_name(path), warning->evidence));
    }
    return true;
}

bool import_file(SummaryTable *summary, const char *path, const ImportNames *names, Error *err) {
    SummaryTable found = {0};
    Buf bytes = {0};
    bool ok = paste_read(path, &bytes, err) && read_bytes(&found, path, &bytes, err) &&
              add_results(summary, &found, path, names, err);
    buf_release(&bytes);
    summary_table_release(&found);
    return ok;
}
