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
    &BENCH_MARKDOWN,   &BENCH_CSV,      &BENCH_JSON, &BENCH_SQL,  &BATCHED_BENCH, &LLAMA_TIMINGS, &LLAMA_CLI,
    &LLAMA_SERVER_API, &OLLAMA_VERBOSE, &OLLAMA_API, &VLLM_BENCH, &GUIDELLM,      &SPICE_CHAT};
static const char DATABASE_FORM[] = "llama-bench SQLite";

static void mark_new_entries(SummaryTable *summary, const char *form) {
    for (size_t i = summary->count; i && !summary->entries[i - 1].form; i--)
        summary->entries[i - 1].form = form;
}

static void take_object(void *summary, const FoundObject *found) {
    for (size_t i = 0; i < COUNT_OF(IMPORTERS) && !importer_is_refused(summary); i++)
        if (IMPORTERS[i]->read_object) {
            IMPORTERS[i]->read_object(summary, found);
            mark_new_entries(summary, IMPORTERS[i]->name);
        }
}

static void take_row(void *summary, const cJSON *row) {
    bench_add_test(summary, row, 0);
    mark_new_entries(summary, DATABASE_FORM);
}

static int by_place(const void *a, const void *b) {
    size_t first = ((const SummaryResult *)a)->at, second = ((const SummaryResult *)b)->at;
    return (first > second) - (first < second);
}

static void read_objects(SummaryTable *summary, const char *text) {
    Unread unread = loose_json_each(text, take_object, summary);
    if (unread.unclosed)
        importer_warn(summary, "cut-short", "Any result in it was left out.",
                      xstrdup("has a JSON object that is cut short"));
    if (unread.oversized)
        importer_warn(summary, "too-large", "Any result in it was left out.",
                      xprintf("has a JSON object with more than %d members", MOST_MEMBERS));
}

static void read_text(SummaryTable *summary, const char *text) {
    Cells cells = cells_of(text);
    for (size_t i = 0; i < COUNT_OF(IMPORTERS) && !importer_is_refused(summary); i++) {
        if (IMPORTERS[i]->read_text)
            IMPORTERS[i]->read_text(summary, text);
        if (IMPORTERS[i]->read_cells)
            IMPORTERS[i]->read_cells(summary, cells.items, cells.count);
        mark_new_entries(summary, IMPORTERS[i]->name);
    }
    cells_release(&cells);
    read_objects(summary, text);
    if (summary->count)
        qsort(summary->entries, summary->count, sizeof *summary->entries, by_place);
    banner_describe(summary, text);
}

static int by_key(const void *a, const void *b) {
    return strcmp((*(cJSON *const *)a)->string, (*(cJSON *const *)b)->string);
}

/* In order of key, so that the order of columns does not split a series. */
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

static void name_entry(SummaryResult *entry, const ImportNames *names) {
    summary_result_set_text(&entry->name, names->target);
    summary_result_set_text(&entry->model, names->model);
    summary_result_set_text(&entry->hardware, names->machine);
    summary_result_set_text(&entry->revision.commit, names->commit);
    sort_members(entry->params);
    entry->label = label_of(entry->name, entry->params);
}

static bool explain_nothing(const char *path, size_t untimed, const Findings *warnings, Error *err) {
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

/* Moves the entries that have a figure. Returns how many have none. */
static size_t keep_measured(SummaryTable *summary, SummaryTable *found, const ImportNames *names) {
    size_t untimed = 0;
    for (size_t i = 0; i < found->count; i++) {
        SummaryResult *entry = &found->entries[i];
        if (entry->has & ~METRIC_BIT(METRIC_FAILED_PCT)) {
            name_entry(entry, names);
            *PUSH(summary->entries, summary->count) = *entry;
            *entry = (SummaryResult){0};
        } else {
            untimed += entry->untimed != 0;
        }
    }
    return untimed;
}

static bool read_file(SummaryTable *found, const char *path, Error *err) {
    Buf bytes = {0};
    bool ok = paste_read(path, &bytes, err) &&
              (bytes.length || FAIL(err, "no results in %s: it is empty", paste_name(path)));
    if (ok && text_equal(bytes.data, "SQLite format 3")) {
        ok = llama_bench_database_each(&bytes, take_row, found, err) || FAIL_IN(err, "%s", paste_name(path));
    } else if (ok) {
        char *text = paste_repair(bytes.data, bytes.length);
        buf_release(&bytes);
        read_text(found, text);
        free(text);
    }
    buf_release(&bytes);
    return ok && (!importer_is_refused(found) ||
                  FAIL(err, "%s: %s", paste_name(path), found->findings.items[0].evidence));
}

static bool hand_over(SummaryTable *summary, SummaryTable *found, const char *path, const ImportNames *names,
                      Error *err) {
    bench_mark_sweeps(found);
    size_t before = summary->count, untimed = keep_measured(summary, found, names);
    if (summary->count == before)
        return explain_nothing(path, untimed, &found->findings, err);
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
    bool ok = read_file(&found, path, err) && hand_over(summary, &found, path, names, err);
    summary_table_release(&found);
    return ok;
}
