#include "results/store/figures.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "results/store/sql.h"

/* SQLite keeps whatever is put in a column, and other people's queries may have put anything. */
#define NUMBER(column) "CASE WHEN " column " BETWEEN -1e300 AND 1e300 THEN " column " END"

const FigureColumn FIGURE_COLUMNS[FIGURE_COLUMN_COUNT] = {
    [FIGURE_RUN] = {"run", COLUMN_TEXT, "r.id"},
    [FIGURE_STARTED] = {"started", COLUMN_TEXT, "r.started"},
    [FIGURE_COMMAND] = {"command", COLUMN_TEXT, "r.command"},
    [FIGURE_MACHINE] = {"machine", COLUMN_TEXT, "r.cpu"},
    [FIGURE_TARGET] = {"target", COLUMN_TEXT, "t.label"},
    [FIGURE_NAME] = {"name", COLUMN_TEXT, "t.name"},
    [FIGURE_PARAMS] = {"params", COLUMN_JSON, "CASE WHEN json_valid(t.params) THEN t.params END"},
    [FIGURE_MODEL] = {"model", COLUMN_TEXT, "t.model"},
    [FIGURE_COMMIT] = {"commit", COLUMN_TEXT, "t.git_commit"},
    [FIGURE_VERSION] = {"version", COLUMN_TEXT, "t.engine_version"},
    [FIGURE_CASE] = {"case", COLUMN_TEXT, "c.name"},
    [FIGURE_METRIC] = {"metric", COLUMN_TEXT, "f.metric"},
    [FIGURE_UNIT] = {"unit", COLUMN_TEXT, "f.unit"},
    [FIGURE_VALUE] = {"value", COLUMN_NUMBER, "f.value"},
    [FIGURE_LOW] = {"low", COLUMN_NUMBER, NUMBER("f.low")},
    [FIGURE_HIGH] = {"high", COLUMN_NUMBER, NUMBER("f.high")},
    [FIGURE_SAMPLES] = {"samples", COLUMN_NUMBER, NUMBER("f.samples")},
    [FIGURE_ESTIMATED] = {"estimated", COLUMN_FLAG, "f.estimated <> 0"},
    [FIGURE_OWN] =
        {"own_figures", COLUMN_FLAG,
         "r.command = 'import' OR coalesce((SELECT marks & ?5 FROM samples s WHERE s.run_id = r.id "
         "AND s.case_no = f.case_no AND s.target_no = f.target_no LIMIT 1), 0)"},
    [FIGURE_PAIRING] = {"pairing", COLUMN_TEXT, "c.pairing"},
    [FIGURE_SERIES] = {"series", COLUMN_TEXT, "f.series"},
};

/* The filter's lists are bound as JSON arrays. */
#define LISTED(list) "(SELECT value FROM json_each(" list "))"
#define MATCHING                                                                                             \
    " FROM runs r JOIN figures f ON f.run_id = r.id"                                                         \
    " JOIN cases c ON c.run_id = r.id AND c.case_no = f.case_no"                                             \
    " JOIN targets t ON t.run_id = r.id AND t.target_no = f.target_no"                                       \
    " WHERE f.value BETWEEN -1e300 AND 1e300 AND (?1 IS NULL OR r.id IN " LISTED(                            \
        "?1") ")"                                                                                            \
              " AND (?2 IS NULL OR t.label IN " LISTED("?2") " OR t.name IN " LISTED(                        \
                  "?2") ")"                                                                                  \
                        " AND (?3 IS NULL OR c.name IN " LISTED(                                             \
                            "?3") ") AND (?4 IS NULL OR f.metric IN " LISTED("?4") ")"
/* An import starts when its results were measured, and finishes when they are stored. */
#define LAST_RUN_FIRST "coalesce(r.finished, r.started) DESC, r.rowid DESC"
#define BENCHMARK "t.name, t.params, t.model, c.name"

/* Sorting whole rows would take as much memory or disk as the output, so only the runs are sorted. */
static const char IN_TIME[] = MATCHING " AND r.id = ?6 ORDER BY f.case_no, f.target_no, f.rowid";
static const char SNAPSHOT[] = MATCHING
    " AND f.rowid IN (SELECT id FROM (SELECT f.rowid AS id, row_number() OVER (PARTITION BY " BENCHMARK
    ", f.metric ORDER BY " LAST_RUN_FIRST ", f.target_no DESC, f.case_no DESC) AS place" MATCHING
    " AND (?1 IS NOT NULL OR r.id = (SELECT r.id" MATCHING " ORDER BY " LAST_RUN_FIRST " LIMIT 1)))"
    " WHERE place = 1) ORDER BY " BENCHMARK ", f.metric";

typedef struct {
    void (*take)(void *context, const StoredFigure *figure);
    void *context;
} Taker;

static void take_figure(void *context, const char *const *cells) {
    const Taker *taker = context;
    taker->take(taker->context, &(StoredFigure){cells});
}

static void take_id(void *ids, const char *const *cells) {
    strings_add(ids, cells[0] ? cells[0] : "");
}

/* NULL for an empty one. */
static char *list_json(const Strings *list) {
    cJSON *holder = cJSON_CreateObject();
    json_add_texts(holder, "list", list);
    char *text = list->count ? json_print(holder->child) : NULL;
    cJSON_Delete(holder);
    return text;
}

bool figures_each(Store *store, const FigureFilter *filter,
                  void (*take)(void *context, const StoredFigure *figure), void *context, Error *err) {
    Buf sql = {0};
    for (size_t i = 0; i < FIGURE_COLUMN_COUNT; i++)
        buf_printf(&sql, "%s %s", i ? "," : "SELECT", FIGURE_COLUMNS[i].sql);
    buf_puts(&sql, filter->snapshot ? SNAPSHOT : IN_TIME);
    char *lists[] = {list_json(&filter->runs), list_json(&filter->targets), list_json(&filter->cases),
                     list_json(&filter->metrics)};
    Field fields[7] = {field_text("runs", lists[0]), field_text("targets", lists[1]),
                       field_text("cases", lists[2]), field_text("metrics", lists[3]),
                       field_integer("own", SAMPLE_OWN_TIMES)};
    Taker taker = {take, context};
    Strings ids = {0};
    bool ok = filter->snapshot ? sql_each(store, sql.data, fields, take_figure, &taker, err)
                               : sql_each(store,
                                          "SELECT id FROM runs WHERE ?1 IS NULL OR id IN " LISTED(
                                              "?1") " ORDER BY started, rowid",
                                          (const Field[]){fields[0], {0}}, take_id, &ids, err);
    for (size_t i = 0; ok && i < ids.count; i++) {
        fields[5] = field_text("run", ids.items[i]);
        ok = sql_each(store, sql.data, fields, take_figure, &taker, err);
    }
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        free(lists[i]);
    strings_release(&ids);
    buf_release(&sql);
    return ok;
}

void figure_filter_release(FigureFilter *filter) {
    strings_release(&filter->runs);
    strings_release(&filter->targets);
    strings_release(&filter->cases);
    strings_release(&filter->metrics);
}

static double number_in(const StoredFigure *figure, size_t column) {
    return figure->cells[column] ? strtod(figure->cells[column], NULL) : NAN;
}

Estimate stored_figure_numbers(const StoredFigure *figure) {
    return (Estimate){.value = number_in(figure, FIGURE_VALUE),
                      .low = number_in(figure, FIGURE_LOW),
                      .high = number_in(figure, FIGURE_HIGH)};
}

bool figures_find_run(Store *store, const char *prefix, Strings *ids, Error *err) {
    size_t before = ids->count;
    return (*prefix || FAIL(err, "a run needs the start of its id")) &&
           sql_each(store,
                    "SELECT id FROM runs WHERE substr(id, 1, length(?1)) = lower(?1) ORDER BY id LIMIT 2",
                    (const Field[]){field_text("prefix", prefix), {0}}, take_id, ids, err) &&
           (ids->count > before ||
            FAIL(err, "%s has no run whose id starts with '%.100s'", store->path, prefix)) &&
           (ids->count == before + 1 || FAIL(err, "'%s' starts the ids of several runs, such as %s and %s",
                                             prefix, ids->items[before], ids->items[before + 1]));
}

/* The figures of a case and target come together, and a repeat of both starts with a metric that was seen. */
static SummaryResult *entry_for(SummaryTable *summary, const char *const *cells, Metric metric) {
    SummaryResult *entry = summary->count ? &summary->entries[summary->count - 1] : NULL;
    if (entry && !(entry->has & METRIC_BIT(metric)) && text_equal(entry->label, cells[FIGURE_TARGET]) &&
        text_equal(entry->model, cells[FIGURE_MODEL]) && text_equal(entry->case_name, cells[FIGURE_CASE]))
        return entry;
    entry = summary_table_add(summary, cells[FIGURE_NAME], summary->count);
    cJSON *params = cJSON_Parse(cells[FIGURE_PARAMS]);
    json_merge(entry->params, cJSON_IsObject(params) ? params : NULL);
    cJSON_Delete(params);
    entry->label = xstrdup(cells[FIGURE_TARGET]);
    entry->model = xstrdup(cells[FIGURE_MODEL]);
    entry->hardware = xstrdup(cells[FIGURE_MACHINE]);
    entry->version = xstrdup(cells[FIGURE_VERSION]);
    entry->revision.commit = xstrdup(cells[FIGURE_COMMIT]);
    snprintf(entry->case_name, sizeof entry->case_name, "%s", cells[FIGURE_CASE]);
    entry->shape = case_dimensions_of_name(entry->case_name);
    return entry;
}

static void add_to_summary(void *summary, const StoredFigure *figure) {
    Metric metric;
    Error unknown;
    if (!metric_parse(figure->cells[FIGURE_METRIC], &metric, &unknown))
        return;
    SummaryResult *entry = entry_for(summary, figure->cells, metric);
    entry->figures[metric] = stored_figure_numbers(figure);
    entry->has |= METRIC_BIT(metric);
}

bool figures_read_run(Store *store, const char *prefix, SummaryTable *summary, Error *err) {
    FigureFilter filter = {0};
    bool ok = figures_find_run(store, prefix, &filter.runs, err) &&
              figures_each(store, &filter, add_to_summary, summary, err) &&
              (summary->count || FAIL(err, "the run %s finished no case", prefix));
    figure_filter_release(&filter);
    return ok;
}
