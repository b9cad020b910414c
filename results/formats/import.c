#include "results/formats/import.h"

#include <string.h>

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "results/formats/banner.h"
#include "results/formats/bench.h"
#include "results/formats/importer.h"
#include "results/formats/paste.h"
#include "results/store/bench_database.h"

static const Importer *const IMPORTERS[] = {
    &BENCH_MARKDOWN,   &BENCH_CSV,      &BENCH_JSON, &BENCH_SQL,  &BATCHED_BENCH, &LLAMA_TIMINGS, &LLAMA_CLI,
    &LLAMA_SERVER_API, &OLLAMA_VERBOSE, &OLLAMA_API, &VLLM_BENCH, &GUIDELLM,      &SPICE_CHAT};
static const char DATABASE_FORM[] = "llama-bench SQLite";

static void mark_new_entries(Sheet *sheet, const char *form) {
    for (size_t i = sheet->count; i && !sheet->entries[i - 1].form; i--)
        sheet->entries[i - 1].form = form;
}

static void take_object(void *sheet, const FoundObject *found) {
    for (size_t i = 0; i < COUNT_OF(IMPORTERS); i++)
        if (IMPORTERS[i]->read_object) {
            IMPORTERS[i]->read_object(sheet, found);
            mark_new_entries(sheet, IMPORTERS[i]->name);
        }
}

static void take_row(void *sheet, const cJSON *row) {
    bench_add_test(sheet, row, 0);
    mark_new_entries(sheet, DATABASE_FORM);
}

static int by_place(const void *a, const void *b) {
    size_t first = ((const Entry *)a)->at, second = ((const Entry *)b)->at;
    return (first > second) - (first < second);
}

/* Returns whether some JSON was cut short. */
static bool read_text(Sheet *sheet, const char *text) {
    Cells cells = cells_of(text);
    for (size_t i = 0; i < COUNT_OF(IMPORTERS); i++) {
        if (IMPORTERS[i]->read_text)
            IMPORTERS[i]->read_text(sheet, text);
        if (IMPORTERS[i]->read_cells)
            IMPORTERS[i]->read_cells(sheet, cells.items, cells.count);
        mark_new_entries(sheet, IMPORTERS[i]->name);
    }
    cells_release(&cells);
    bool cut = loose_json_each(text, take_object, sheet) > 0;
    if (sheet->count)
        qsort(sheet->entries, sheet->count, sizeof *sheet->entries, by_place);
    banner_describe(sheet, text);
    return cut;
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

static void name_entry(Entry *entry, const ImportNames *names) {
    entry_set_text(&entry->name, names->target);
    entry_set_text(&entry->model, names->model);
    entry_set_text(&entry->hardware, names->machine);
    entry_set_text(&entry->revision.commit, names->commit);
    sort_members(entry->params);
    entry->label = label_of(entry->name, entry->params);
}

static bool explain_nothing(const char *path, size_t untimed, bool cut, Error *err) {
    error_set(err, "no results in %s", paste_name(path));
    if (untimed)
        error_append(err,
                     ": its timings are zero or not finite, which is no measurement. The engine's timers "
                     "may be off (no_perf in llama.cpp), or no request succeeded");
    else if (cut)
        error_append(err, ": its JSON is cut short");
    error_append(err, ".\nLooked for: %s", DATABASE_FORM);
    for (size_t i = 0; i < COUNT_OF(IMPORTERS); i++)
        error_append(err, ", %s", IMPORTERS[i]->name);
    return false;
}

/* Moves the entries that have a figure. Returns how many have none. */
static size_t keep_measured(Sheet *sheet, Sheet *found, const ImportNames *names) {
    size_t untimed = 0;
    for (size_t i = 0; i < found->count; i++) {
        Entry *entry = &found->entries[i];
        if (entry->has & ~METRIC_BIT(METRIC_FAILED_PCT)) {
            name_entry(entry, names);
            *PUSH(sheet->entries, sheet->count) = *entry;
            *entry = (Entry){0};
        } else {
            untimed += entry->untimed != 0;
        }
    }
    return untimed;
}

bool import_file(Sheet *sheet, const char *path, const ImportNames *names, Error *err) {
    Buf bytes = {0};
    Sheet found = {0};
    bool ok = paste_read(path, &bytes, err), cut = false;
    if (ok && text_equal(buf_text(&bytes), "SQLite format 3")) {
        ok = bench_database_each(&bytes, take_row, &found, err) || FAIL_IN(err, "%s", paste_name(path));
    } else if (ok) {
        char *text = paste_repair(buf_text(&bytes), bytes.length);
        buf_release(&bytes);
        cut = read_text(&found, text);
        free(text);
    }
    bench_mark_sweeps(&found);
    size_t before = sheet->count, untimed = keep_measured(sheet, &found, names);
    ok = ok && (sheet->count > before || explain_nothing(path, untimed, cut, err));
    if (untimed)
        sheet_add_finding(
            sheet, "no-time", "They were left out. The engine's timers may be off.",
            xprintf("%s has results whose times are zero or not finite: %zu", paste_name(path), untimed));
    if (cut)
        sheet_add_finding(sheet, "cut-short", "Any result in it was left out.",
                          xprintf("%s has a JSON object that does not end", paste_name(path)));
    sheet_release(&found);
    buf_release(&bytes);
    return ok;
}
