#include "results/store/read_figures.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "results/store/sql.h"

const FigureColumn FIGURE_COLUMNS[FIGURE_COLUMN_COUNT] = {
    [FIGURE_RUN] = {"run", COLUMN_TEXT},           [FIGURE_STARTED] = {"started", COLUMN_TEXT},
    [FIGURE_COMMAND] = {"command", COLUMN_TEXT},   [FIGURE_MACHINE] = {"machine", COLUMN_TEXT},
    [FIGURE_TARGET] = {"target", COLUMN_TEXT},     [FIGURE_NAME] = {"name", COLUMN_TEXT},
    [FIGURE_PARAMS] = {"params", COLUMN_JSON},     [FIGURE_MODEL] = {"model", COLUMN_TEXT},
    [FIGURE_COMMIT] = {"commit", COLUMN_TEXT},     [FIGURE_VERSION] = {"version", COLUMN_TEXT},
    [FIGURE_CASE] = {"case", COLUMN_TEXT},         [FIGURE_METRIC] = {"metric", COLUMN_TEXT},
    [FIGURE_UNIT] = {"unit", COLUMN_TEXT},         [FIGURE_VALUE] = {"value", COLUMN_NUMBER},
    [FIGURE_LOW] = {"low", COLUMN_NUMBER},         [FIGURE_HIGH] = {"high", COLUMN_NUMBER},
    [FIGURE_SAMPLES] = {"samples", COLUMN_NUMBER}, [FIGURE_ESTIMATED] = {"estimated", COLUMN_FLAG},
    [FIGURE_OWN] = {"own_figures", COLUMN_FLAG},   [FIGURE_PAIRING] = {"pairing", COLUMN_TEXT},
    [FIGURE_SERIES] = {"series", COLUMN_TEXT},
};

char *figures_query(const char *name) {
    return xprintf("WITH matching AS NOT MATERIALIZED (\n%s)\n%s", sql_file("figures_matching"),
                   sql_file(name));
}

typedef struct {
    void (*take)(void *context, const StoredFigure *figure);
    void *context;
} FigureCallback;

static void take_figure(void *context, const SqlRow *row) {
    const FigureCallback *callback = context;
    const char *cells[FIGURE_COLUMN_COUNT];
    for (size_t i = 0; i < FIGURE_COLUMN_COUNT; i++)
        cells[i] = column_text_or_null(row, FIGURE_COLUMNS[i].name);
    callback->take(callback->context, &(StoredFigure){cells});
}

static void take_id(void *ids, const SqlRow *row) {
    strings_add(ids, column_text(row, "id"));
}

/* The list as a JSON array, or NULL if it is empty. */
static char *list_json(const Strings *list) {
    cJSON *holder = cJSON_CreateObject();
    json_add_texts(holder, "list", list);
    char *text = list->count ? json_print(holder->child) : NULL;
    cJSON_Delete(holder);
    return text;
}

/* Sorting every figure of the store would take as much memory or disk as the output, so only the runs are
 * sorted. */
static bool each_run_in_order(Store *store, const Field *fields, FigureCallback *callback, Error *err) {
    char *sql = figures_query("figures_of_run");
    Strings ids = {0};
    bool ok = sql_each(store, sql_file("runs_in_order"), fields, take_id, &ids, err) &&
              sql_each_for_values(store, sql, fields, "run", &ids, take_figure, callback, err);
    strings_release(&ids);
    free(sql);
    return ok;
}

static bool each_latest(Store *store, const Field *fields, FigureCallback *callback, Error *err) {
    char *sql = figures_query("figures_latest");
    bool ok = sql_each(store, sql, fields, take_figure, callback, err);
    free(sql);
    return ok;
}

bool figures_each(Store *store, const FigureFilter *filter,
                  void (*take)(void *context, const StoredFigure *figure), void *context, Error *err) {
    char *runs = list_json(&filter->runs), *targets = list_json(&filter->targets),
         *cases = list_json(&filter->cases), *metrics = list_json(&filter->metrics);
    const Field fields[] = {field_text("runs", runs),
                            field_text("targets", targets),
                            field_text("cases", cases),
                            field_text("metrics", metrics),
                            field_integer("own_times_flag", SAMPLE_OWN_TIMES),
                            {0}};
    FigureCallback callback = {take, context};
    bool ok = filter->snapshot ? each_latest(store, fields, &callback, err)
                               : each_run_in_order(store, fields, &callback, err);
    free(metrics);
    free(cases);
    free(targets);
    free(runs);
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
    if (!*prefix)
        return FAIL(err, "a run needs the start of its id");
    size_t before = ids->count;
    if (!sql_each(store, sql_file("runs_with_prefix"), FIELDS(field_text("prefix", prefix)), take_id, ids,
                  err))
        return false;
    if (ids->count == before)
        return FAIL(err, "%s has no run whose id starts with '%.100s'", store->path, prefix);
    if (ids->count > before + 1)
        return FAIL(err, "'%s' starts the ids of several runs, such as %s and %s", prefix, ids->items[before],
                    ids->items[before + 1]);
    return true;
}

/* The result that a figure belongs to. The figures of one case and target come one after another, so that is
 * the last result, or else a new one. A metric that the last result already has means that the case was
 * repeated. */
static SummaryResult *result_for(SummaryTable *summary, const char *const *cells, Metric metric) {
    SummaryResult *result = summary->count ? &summary->entries[summary->count - 1] : NULL;
    if (result && !(result->has & METRIC_BIT(metric)) && text_equal(result->label, cells[FIGURE_TARGET]) &&
        text_equal(result->model, cells[FIGURE_MODEL]) && text_equal(result->case_name, cells[FIGURE_CASE]))
        return result;
    result = summary_table_add(summary, cells[FIGURE_NAME], summary->count);
    cJSON *params = cJSON_Parse(cells[FIGURE_PARAMS]);
    json_merge(result->params, cJSON_IsObject(params) ? params : NULL);
    cJSON_Delete(params);
    result->label = xstrdup(cells[FIGURE_TARGET]);
    result->model = xstrdup(cells[FIGURE_MODEL]);
    result->hardware = xstrdup(cells[FIGURE_MACHINE]);
    result->version = xstrdup(cells[FIGURE_VERSION]);
    result->revision.commit = xstrdup(cells[FIGURE_COMMIT]);
    snprintf(result->case_name, sizeof result->case_name, "%s", cells[FIGURE_CASE]);
    result->shape = case_dimensions_of_name(result->case_name);
    return result;
}

static void add_to_summary(void *summary, const StoredFigure *figure) {
    Metric metric;
    Error unknown;
    if (!metric_parse(figure->cells[FIGURE_METRIC], &metric, &unknown))
        return;
    SummaryResult *result = result_for(summary, figure->cells, metric);
    result->figures[metric] = stored_figure_numbers(figure);
    result->has |= METRIC_BIT(metric);
}

bool figures_read_run(Store *store, const char *prefix, SummaryTable *summary, Error *err) {
    FigureFilter filter = {0};
    bool ok = figures_find_run(store, prefix, &filter.runs, err) &&
              figures_each(store, &filter, add_to_summary, summary, err);
    if (ok && !summary->count)
        ok = FAIL(err, "the run %s finished no case", prefix);
    figure_filter_release(&filter);
    return ok;
}
