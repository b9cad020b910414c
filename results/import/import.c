#include "results/import/import.h"

#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "results/import/importer.h"
#include "results/import/llama_banner.h"
#include "results/import/llama_bench.h"
#include "results/import/pieces.h"
#include "results/store/llama_bench_database.h"
#include "results/store/read_only.h"
#include "results/text/dates.h"
#include "results/text/paste.h"

static const Importer *const IMPORTERS[] = {&LLAMA_BENCH_MARKDOWN,
                                            &LLAMA_BENCH_CSV,
                                            &LLAMA_BENCH_JSON,
                                            &LLAMA_BENCH_SQL,
                                            &COMPARE_LLAMA_BENCH,
                                            &LLAMA_BATCHED_BENCH,
                                            &LLAMA_SWEEP_BENCH,
                                            &LLAMA_TIMINGS,
                                            &LLAMA_CLI,
                                            &LLAMA_SERVER_API,
                                            &OLLAMA_VERBOSE,
                                            &OLLAMA_API,
                                            &KOBOLDCPP,
                                            &MISTRAL_RS,
                                            &VLLM_BENCH,
                                            &SGLANG_BENCH,
                                            &SERVING_CONSOLE,
                                            &GUIDELLM,
                                            &GUIDELLM_CONSOLE,
                                            &AIPERF,
                                            &LLMPERF,
                                            &SPICE_CHAT};
static const char DATABASE_FORM[] = "llama-bench SQLite";
enum { ROWS_AT_ONCE = 1000 }; /* of a database */

/* The import of one file. */
typedef struct {
    SummaryTable *summary;
    const char *path;
    const ImportNames *names;
    TakeResults *take; /* NULL unless it is a history */
    void *context;
    Error *err;

    SummaryTable found; /* the results that are not yet in `summary`, and the file's warnings */
    LlamaBanner banner;
    size_t read_so_far;       /* bytes of text, or rows of a database */
    size_t measured, untimed; /* the results with a figure, and those whose times are no measurement */
    bool has_bytes, has_failed;
} FileImport;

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

static void read_text(FileImport *import, const char *text) {
    SummaryTable *summary = &import->found;
    size_t first = summary->count;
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
    if (summary->count > first)
        qsort(summary->entries + first, summary->count - first, sizeof *summary->entries, by_offset);
    llama_banner_describe(&import->banner, summary, first, text);
    for (size_t i = first; i < summary->count; i++)
        summary->entries[i].at += import->read_so_far;
    import->read_so_far += strlen(text);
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
    if (*names->measured.text)
        result->measured = names->measured;
    sort_members(result->params);
    result->label = target_label_of(result->name, result->params);
}

static bool fail_for_no_results(const char *path, size_t untimed, const Findings *warnings, Error *err) {
    error_set(err, "no results in %s", paste_name(path));
    if (untimed)
        error_append(err,
                     ": its timings are zero or not finite, which is no measurement. The engine's timers "
                     "may be off (no_perf in llama.cpp), or no request succeeded");
    else if (warnings->count && warnings->items[0].code != UNREAD_DATE)
        error_append(err, ": it %s", warnings->items[0].evidence);
    error_append(err, ".\nLooked for: %s", DATABASE_FORM);
    for (size_t i = 0; i < COUNT_OF(IMPORTERS); i++)
        error_append(err, ", %s", IMPORTERS[i]->name);
    return false;
}

static bool check_findings(const FileImport *import, Error *err) {
    const Findings *findings = &import->found.findings;
    if (importer_is_refused(&import->found))
        return FAIL(err, "%s: %s", paste_name(import->path), findings->items[0].evidence);
    for (size_t i = 0; import->take && !*import->names->measured.text && i < findings->count; i++)
        if (findings->items[i].code == UNREAD_DATE)
            return FAIL(err, "%s: %s. Write dates as %s, or give one date for all results with --date",
                        paste_name(import->path), findings->items[i].evidence, DATE_EXAMPLE);
    return true;
}

/* The count of the first results that are sure to make whole sweeps and runs. The next piece may have more
 * results of the last version. */
static size_t count_complete(const SummaryTable *found) {
    size_t count = found->count;
    while (count && text_equal(found->entries[count - 1].version, found->entries[found->count - 1].version))
        count--;
    return count;
}

/* Of the first `count` results that were found, moves those with a figure to the summary, and drops the
 * others. */
static bool hand_over(FileImport *import, size_t count, Error *err) {
    if (!check_findings(import, err))
        return false;
    if (import->measured + count > MOST_RESULTS_IN_PIECES)
        return FAIL(err, "%s has more than %d results; split it", paste_name(import->path),
                    MOST_RESULTS_IN_PIECES);
    SummaryTable *summary = import->summary;
    size_t first = summary->count;
    llama_bench_add_swept_parameters(import->found.entries, count);
    for (size_t i = 0; i < count; i++) {
        SummaryResult *result = &import->found.entries[i];
        if (result->has & ~METRIC_BIT(METRIC_FAILED_PCT)) {
            name_result(result, import->names);
            *PUSH(summary->entries, summary->count) = *result;
            *result = (SummaryResult){0};
            import->measured++;
        } else if (result->untimed & ~result->impossible) {
            import->untimed++;
        }
    }
    summary_table_drop(&import->found, count);
    return !import->take || import->take(import->context, summary, first, err);
}

static bool take_database_row(void *context, const cJSON *row) {
    FileImport *import = context;
    llama_bench_add_test(&import->found, row, 0);
    set_form_of_new_results(&import->found, DATABASE_FORM);
    if (import->take && ++import->read_so_far % ROWS_AT_ONCE == 0)
        import->has_failed = !hand_over(import, count_complete(&import->found), import->err);
    return !import->has_failed && !importer_is_refused(&import->found);
}

/* `bytes` is NULL if the database is read from its file. */
static bool read_database(FileImport *import, Buf *bytes, Error *err) {
    if (bytes && database_is_in_wal_mode(bytes->data, bytes->length))
        importer_warn(
            &import->found, "wal-unread", "Give the database's file by its name.",
            xstrdup("is a database in WAL mode, and the rows in its -wal file cannot come through a pipe"));
    bool ok = bytes ? llama_bench_database_read_bytes(bytes, take_database_row, import, err)
                    : llama_bench_database_read_file(import->path, take_database_row, import, err);
    return ok ? !import->has_failed : FAIL_IN(err, "%s", paste_name(import->path));
}

/* Reads `bytes` as a database or as text. It may release `bytes`, which can be large. */
static bool take_piece(void *context, Buf *bytes, Error *err) {
    FileImport *import = context;
    import->has_bytes = true;
    if (llama_bench_database_starts(bytes->data))
        return read_database(import, bytes, err);
    /* What the piece before left is handed over only now, so a text of one piece is checked as a whole. */
    if (import->found.count && !hand_over(import, count_complete(&import->found), err))
        return false;
    char *text = paste_repair(bytes->data, bytes->length);
    buf_release(bytes);
    read_text(import, text);
    free(text);
    return true;
}

static bool read_input(FileImport *import, Error *err) {
    if (!text_equal(import->path, "-") && llama_bench_database_is_at(import->path))
        return read_database(import, NULL, err);
    Buf bytes = {0};
    bool ok = import->take ? pieces_read(import->path, take_piece, import, err)
                           : paste_read(import->path, &bytes, err) &&
                                 (!bytes.length || take_piece(import, &bytes, err));
    buf_release(&bytes);
    return ok && (import->has_bytes || FAIL(err, "no results in %s: it is empty", paste_name(import->path)));
}

static void add_warnings(const FileImport *import) {
    const char *name = paste_name(import->path);
    if (import->untimed)
        summary_table_add_finding(
            import->summary, "no-time", "They were left out. The engine's timers may be off.",
            xprintf("%s has results whose times are zero or not finite: %zu", name, import->untimed));
    for (size_t i = 0; i < import->found.findings.count; i++) {
        const Finding *warning = &import->found.findings.items[i];
        if (warning->code != UNREAD_DATE)
            summary_table_add_finding(import->summary, warning->code, warning->remedy,
                                      xprintf("%s %s", name, warning->evidence));
    }
}

bool import_history(SummaryTable *summary, const char *path, const ImportNames *names, TakeResults *take,
                    void *context, Error *err) {
    FileImport import = {
        .summary = summary, .path = path, .names = names, .take = take, .context = context, .err = err};
    bool ok = read_input(&import, err) && hand_over(&import, import.found.count, err) &&
              (import.measured || fail_for_no_results(path, import.untimed, &import.found.findings, err));
    if (ok)
        add_warnings(&import);
    llama_banner_release(&import.banner);
    summary_table_release(&import.found);
    return ok;
}

bool import_file(SummaryTable *summary, const char *path, const ImportNames *names, Error *err) {
    return import_history(summary, path, names, NULL, NULL, err);
}
