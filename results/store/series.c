#include "results/store/series.h"

#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "results/store/sql.h"
#include "results/store/sql_functions.h"

/* Joining each figure with its run and target in SQL would take most of the time. So the sources are read
 * first, and each point finds its source and its series through the tables here. */
typedef struct {
    Store *store;
    const SeriesFilter *filter;
    History *history;
    StringTable source_keys; /* numbered like the history's sources */
    StringTable series_keys;
    size_t *series_of_key; /* an index into the history's series, or NOT_IN_TABLE if the filter drops it */
    Buf key;               /* scratch space for join_key */
    Error *err;
    bool ok;
} SeriesReader;

/* Any part may be NULL. The key lasts until the next call. */
static const char *join_key(SeriesReader *reader, const char *const *parts, size_t count) {
    buf_clear(&reader->key);
    for (size_t i = 0; i < count; i++) {
        buf_puts(&reader->key, parts[i] ? parts[i] : "");
        buf_putc(&reader->key, '\n');
    }
    return reader->key.data;
}

static const char *source_key(SeriesReader *reader, const SqlRow *row) {
    const char *parts[] = {column_text(row, "run_id"), column_text(row, "target_no")};
    return join_key(reader, parts, COUNT_OF(parts));
}

/* A copy of the column's text that the history owns, or NULL. */
static const char *keep(History *history, const SqlRow *row, const char *column) {
    return string_table_keep(&history->texts, column_text_or_null(row, column));
}

static const char *keep_target_label(History *history, const SqlRow *row) {
    char *label = stored_target_label(column_text(row, "name"), column_text(row, "params"));
    const char *kept = string_table_keep(&history->texts, label);
    free(label);
    return kept;
}

static void take_source(void *context, const SqlRow *row) {
    SeriesReader *reader = context;
    History *history = reader->history;
    RunSource source = {.run = keep(history, row, "run_id"),
                        .started = keep(history, row, "started"),
                        .suite = keep(history, row, "suite"),
                        .target = keep_target_label(history, row),
                        .version = keep(history, row, "git_commit"),
                        .engine_version = keep(history, row, "engine_version"),
                        .model = keep(history, row, "model"),
                        .model_key = keep(history, row, "model_key"),
                        .machine = keep(history, row, "machine"),
                        .machine_key = keep(history, row, "machine_key"),
                        .driver = keep(history, row, "driver"),
                        .imported = text_equal(column_text(row, "command"), "import"),
                        .dirty = column_flag(row, "git_dirty")};
    if (string_table_add(&reader->source_keys, source_key(reader, row)) == history->source_count)
        *PUSH(history->sources, history->source_count) = source;
}

static bool passes_target_filter(const SeriesFilter *filter, const char *target) {
    for (size_t i = 0; i < filter->targets.count; i++)
        if (list_chooses(filter->targets.items[i], target))
            return true;
    return !filter->targets.count;
}

static bool passes_filter(const SeriesFilter *filter, const Series *series) {
    MetricSet metrics = filter->metrics | (series->origin ? filter->tracked_metrics : 0);
    return passes_target_filter(filter, series->target) && (metrics & METRIC_BIT(series->metric)) &&
           (!filter->cases.count || strings_contain(&filter->cases, series->case_name));
}

/* A figure's row has only the number of its case, and a tracked one only its name. */
static void look_up_case(SeriesReader *reader, const SqlRow *point, bool tracked, Series *series) {
    const char *name = tracked ? column_text(point, "case_name") : NULL;
    const Field *fields = FIELDS(field_text("run_id", column_text(point, "run_id")), field_text("name", name),
                                 field_text("case_no", tracked ? NULL : column_text(point, "case_no")));
    SqlRows cases = {0};
    if (!sql_rows(reader->store, sql_file("history_case"), fields, &cases, reader->err))
        reader->ok = false;
    History *history = reader->history;
    if (cases.count) {
        series->case_name = keep(history, cases.items, "name");
        series->case_params = keep(history, cases.items, "params");
        series->replay_file = keep(history, cases.items, "replay_file");
    } else {
        series->case_name = keep(history, point, tracked ? "case_name" : "case_no");
    }
    sql_rows_release(&cases);
}

/* Returns the new series' index, or NOT_IN_TABLE if it is not wanted. */
static size_t add_series(SeriesReader *reader, const RunSource *source, const SqlRow *row, bool tracked) {
    History *history = reader->history;
    Series series = {.target = source->target,
                     .key = keep(history, row, "series"),
                     .origin = tracked ? keep(history, row, "origin") : NULL};
    look_up_case(reader, row, tracked, &series);
    Error unknown;
    if (!metric_parse(column_text(row, "metric"), &series.metric, &unknown) ||
        !passes_filter(reader->filter, &series))
        return NOT_IN_TABLE;
    *PUSH(history->series, history->series_count) = series;
    return history->series_count - 1;
}

/* The series that a row's point belongs to, which is added if it is new; or NULL if it is not wanted. Tracked
 * ratios hold across machines, but plain figures get a series for each machine and driver. */
static Series *find_series(SeriesReader *reader, const RunSource *source, const SqlRow *row, bool tracked) {
    const char *parts[] = {
        column_text(row, "series"), column_text(row, "metric"), tracked ? column_text(row, "origin") : NULL,
        tracked ? source->model_key : source->machine_key, tracked ? NULL : source->driver};
    size_t key_count = reader->series_keys.texts.count;
    size_t key = string_table_add(&reader->series_keys, join_key(reader, parts, COUNT_OF(parts)));
    if (key == key_count)
        *PUSH(reader->series_of_key, key_count) = add_series(reader, source, row, tracked);
    size_t index = reader->series_of_key[key];
    return index == NOT_IN_TABLE ? NULL : &reader->history->series[index];
}

static void take_figure(void *context, const SqlRow *row) {
    SeriesReader *reader = context;
    size_t source = string_table_find(&reader->source_keys, source_key(reader, row));
    if (source == NOT_IN_TABLE)
        return;
    Series *series = find_series(reader, &reader->history->sources[source], row, false);
    double value = column_number(row, "value");
    if (series && isfinite(value))
        *PUSH(series->points, series->count) = (SeriesPoint){.value = value,
                                                             .low = (float)column_number(row, "low"),
                                                             .high = (float)column_number(row, "high"),
                                                             .measured = (float)value,
                                                             .source = (uint32_t)source};
}

static void take_tracked(void *context, const SqlRow *row) {
    SeriesReader *reader = context;
    History *history = reader->history;
    size_t source = string_table_find(&reader->source_keys, source_key(reader, row));
    if (source == NOT_IN_TABLE)
        return;
    Series *series = find_series(reader, &history->sources[source], row, true);
    if (!series)
        return;
    /* A fetched version has no commit, so only this row names it. */
    history->sources[source].version = keep(history, row, "version");
    /* The stored ratio is of costs, and the point's is of the figure itself. */
    double ratio = column_number(row, "ratio"), low = column_number(row, "low"),
           high = column_number(row, "high");
    bool inverted = METRICS[series->metric].direction == HIGHER_IS_BETTER;
    SeriesPoint point = {.value = inverted ? 1 / ratio : ratio,
                         .low = (float)(inverted ? 1 / high : low),
                         .high = (float)(inverted ? 1 / low : high),
                         .measured = (float)column_number(row, "value"),
                         .source = (uint32_t)source};
    /* Whether replies are broken does not depend on the machine, so the reference's would only add noise. */
    if (series->metric == METRIC_BROKEN_PCT) {
        point.value = 1 + point.measured / 100;
        point.low = point.high = NAN;
    }
    if (isfinite(point.value))
        *PUSH(series->points, series->count) = point;
}

static void take_mark(void *context, const SqlRow *row) {
    History *history = context;
    Mark mark = {.target = keep(history, row, "target"),
                 .case_name = keep(history, row, "case_name"),
                 .version = keep(history, row, "version"),
                 .note = keep(history, row, "note"),
                 .drift = column_flag(row, "drift"),
                 .status = CHANGE_OPEN};
    for (ChangeStatus status = CHANGE_ACCEPTED; status <= CHANGE_NOISE; status++)
        if (text_equal(column_text(row, "kind"), change_status_name(status)))
            mark.status = status;
    Error unknown;
    if (metric_parse(column_text(row, "metric"), &mark.metric, &unknown))
        *PUSH(history->marks, history->mark_count) = mark;
}

static const char *keep_release(History *history, const SqlRow *row, const char *label_column) {
    const char *at = strrchr(column_text(row, label_column), '@');
    return at ? string_table_keep(&history->texts, at + 1) : NULL;
}

static void take_comparison(void *context, const SqlRow *row) {
    History *history = context;
    const char *command = column_text(row, "command");
    bool of_step = text_equal(command, TRACK_STEP_COMMAND);
    VersionComparison comparison = {
        .run = keep(history, row, "run_id"),
        .target = keep_target_label(history, row),
        .case_name = keep(history, row, "case_name"),
        .case_params = keep(history, row, "case_params"),
        .model_key = keep(history, row, "model_key"),
        .machine_key = keep(history, row, "machine_key"),
        .commits = {keep(history, row, "base_commit"), keep(history, row, "head_commit")},
        .releases = {keep_release(history, row, "base_label"), keep_release(history, row, "head_label")},
        .slowdown = {column_number(row, "slowdown_pct"), column_number_or(row, "low", -100),
                     column_number_or(row, "high", INFINITY)},
        .by_track = of_step || text_equal(command, TRACK_DRIFT_COMMAND),
        .of_step = of_step};
    Error unknown;
    if (metric_parse(column_text(row, "metric"), &comparison.metric, &unknown))
        *PUSH(history->comparisons, history->comparison_count) = comparison;
}

bool series_read(Store *store, const SeriesFilter *filter, History *history, Error *err) {
    SeriesReader reader = {.store = store, .filter = filter, .history = history, .err = err, .ok = true};
    Buf metrics = {0};
    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        if ((filter->metrics | filter->tracked_metrics) & METRIC_BIT(metric))
            buf_printf(&metrics, " %s ", METRICS[metric].name);
    const Field *wanted = FIELDS(field_text("metrics", buf_text(&metrics)));
    /* One transaction, so that all the queries see the same runs. */
    bool ok = sql_script(store, "BEGIN", err) &&
              sql_each(store, sql_file("history_sources"), NULL, take_source, &reader, err) &&
              sql_each(store, sql_file("history_tracked"), wanted, take_tracked, &reader, err) &&
              sql_each(store, sql_file("history_figures"), wanted, take_figure, &reader, err) &&
              sql_each(store, sql_file("history_comparisons"), NULL, take_comparison, history, err) &&
              sql_each(store, "SELECT * FROM marks ORDER BY marked", NULL, take_mark, history, err);
    buf_release(&metrics);
    buf_release(&reader.key);
    free(reader.series_of_key);
    string_table_release(&reader.series_keys);
    string_table_release(&reader.source_keys);
    return sql_end(store, ok && reader.ok, err);
}

bool series_add_marks(Store *store, const Mark *marks, size_t count, Error *err) {
    Timestamp now = clock_timestamp();
    bool ok = sql_begin(store, err);
    for (const Mark *mark = marks; ok && mark < marks + count; mark++) {
        const Field fields[] = {field_text("target", mark->target),
                                field_text("case_name", mark->case_name),
                                field_text("metric", METRICS[mark->metric].name),
                                field_text("version", mark->version),
                                field_integer("drift", mark->drift),
                                field_text("marked", now.text),
                                field_text("kind", change_status_name(mark->status)),
                                field_text("note", mark->note),
                                {0}};
        ok = sql_run(store, sql_file("add_mark"), fields, err);
    }
    return sql_end(store, ok, err);
}
