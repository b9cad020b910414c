#include "results/store/series.h"

#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "results/record/summary_table.h"
#include "results/store/sql.h"

/* Joining each figure with its run in SQL would take most of the time, so that is done here. */
typedef struct {
    Store *store;
    const SeriesFilter *filter;
    History *history;
    StringTable sources, keys;
    size_t *series_of; /* for each key; NOT_IN_TABLE if the filter drops it */
    Buf key;
    Error *err;
    bool ok;
} Reader;

static char *target_text(const char *name, const char *params) {
    cJSON *object = params ? json_parse(params, strlen(params)) : NULL;
    char *text = label_of(name ? name : "", cJSON_IsObject(object) ? object : NULL);
    cJSON_Delete(object);
    return text;
}

/* Of cells, which may be NULL. */
static const char *key_of(Reader *reader, const char *const *parts, size_t count) {
    buf_clear(&reader->key);
    for (size_t i = 0; i < count; i++) {
        buf_puts(&reader->key, parts[i] ? parts[i] : "");
        buf_putc(&reader->key, '\n');
    }
    return reader->key.data;
}

static void take_source(void *context, const char *const *cells) {
    Reader *reader = context;
    History *history = reader->history;
    RunSource source = {.imported = text_equal(cells[4], "import"), .dirty = text_equal(cells[5], "1")};
    const char **texts[] = {&source.started,        &source.suite,       &source.version,
                            &source.engine_version, &source.model,       &source.model_key,
                            &source.machine,        &source.machine_key, &source.driver};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = string_table_keep(&history->texts, cells[6 + i]);
    char *target = target_text(cells[2], cells[3]);
    source.run = string_table_keep(&history->texts, cells[0]);
    source.target = string_table_keep(&history->texts, target);
    free(target);
    if (string_table_add(&reader->sources, key_of(reader, cells, 2)) == history->source_count)
        *PUSH(history->sources, history->source_count) = source;
}

static bool lets_through(const SeriesFilter *filter, const Series *series) {
    bool target = !filter->targets.count;
    for (size_t i = 0; i < filter->targets.count; i++) {
        const char *rest = text_after(series->target, filter->targets.items[i]);
        target |= rest && (!*rest || *rest == ',');
    }
    MetricSet metrics = filter->metrics | (series->origin ? filter->tracked_metrics : 0);
    return target && (metrics & METRIC_BIT(series->metric)) &&
           (!filter->cases.count || strings_contain(&filter->cases, series->case_name));
}

enum { RUN, TARGET, SERIES, METRIC, VALUE, LOW, HIGH, CASE, ORIGIN, VERSION, MEASURED };

/* A figure has only its case's number. */
static size_t begin_series(Reader *reader, const RunSource *source, const char *const *cells) {
    History *history = reader->history;
    Strings name = {0};
    if (!cells[ORIGIN])
        reader->ok &=
            sql_row(reader->store, "SELECT name FROM cases WHERE run_id = ? AND case_no = ?",
                    (const Field[]){field_text("run", cells[RUN]), field_text("case", cells[CASE]), {0}},
                    &name, reader->err);
    Series series = {source->target,
                     string_table_keep(&history->texts, name.count ? name.items[0] : cells[CASE]),
                     .origin = string_table_keep(&history->texts, cells[ORIGIN])};
    strings_release(&name);
    if (!metric_parse(cells[METRIC], &series.metric, &(Error){0}) || !lets_through(reader->filter, &series))
        return NOT_IN_TABLE;
    *PUSH(history->series, history->series_count) = series;
    return history->series_count - 1;
}

static double real_of(const char *cell) {
    return cell ? strtod(cell, NULL) : NAN;
}

static void take_point(void *context, const char *const *cells) {
    Reader *reader = context;
    size_t number = string_table_find(&reader->sources, key_of(reader, cells, 2)),
           keys = reader->keys.texts.count;
    if (number == NOT_IN_TABLE)
        return;
    RunSource *source = &reader->history->sources[number];
    bool tracked = cells[ORIGIN] != NULL;
    const char *parts[] = {cells[SERIES], cells[METRIC], cells[ORIGIN],
                           tracked ? source->model_key : source->machine_key,
                           tracked ? NULL : source->driver};
    size_t key = string_table_add(&reader->keys, key_of(reader, parts, COUNT_OF(parts)));
    if (key == keys)
        *PUSH(reader->series_of, keys) = begin_series(reader, source, cells);
    if (reader->series_of[key] == NOT_IN_TABLE)
        return;
    Series *series = &reader->history->series[reader->series_of[key]];
    double value = real_of(cells[VALUE]), low = real_of(cells[LOW]), high = real_of(cells[HIGH]);
    SeriesPoint point = {value, (float)low, (float)high, (float)(tracked ? real_of(cells[MEASURED]) : value),
                         (uint32_t)number};
    if (tracked && METRICS[series->metric].direction == HIGHER_IS_BETTER)
        point = (SeriesPoint){1 / value, (float)(1 / high), (float)(1 / low), point.measured, point.source};
    if (tracked && !text_equal(source->version, cells[VERSION]))
        source->version = string_table_keep(&reader->history->texts, cells[VERSION]);
    if (isfinite(point.value))
        *PUSH(series->points, series->count) = point;
}

static void take_mark(void *context, const char *const *cells) {
    History *history = context;
    StringTable *texts = &history->texts;
    Mark mark = {string_table_keep(texts, cells[0]), string_table_keep(texts, cells[1]),
                 string_table_keep(texts, cells[2]), string_table_keep(texts, cells[3]),
                 .drift = text_equal(cells[5], "1")};
    for (ChangeStatus status = CHANGE_ACCEPTED; status <= CHANGE_NOISE; status++)
        mark.status = text_equal(cells[6], change_status_name(status)) ? status : mark.status;
    if (metric_parse(cells[4], &mark.metric, &(Error){0}))
        *PUSH(history->marks, history->mark_count) = mark;
}

/* A comparison's own figures come from a few requests between its sliced ones, and are left out. */
bool series_read(Store *store, const SeriesFilter *filter, History *history, Error *err) {
    Reader reader = {store, filter, history, .err = err, .ok = true};
    Buf metrics = {0};
    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        if ((filter->metrics | filter->tracked_metrics) & METRIC_BIT(metric))
            buf_printf(&metrics, " %s ", METRICS[metric].name);
    const Field wanted[] = {field_text("metrics", buf_text(&metrics)), {0}};
    bool ok =
        sql_script(store, "BEGIN", err) &&
        sql_each(store,
                 "SELECT id, target_no, name, params, command, git_dirty, started, suite, git_commit, "
                 "engine_version, model,"
                 " coalesce(model_hash, model), cpu || coalesce(' with ' || gpus, ''), hardware || "
                 "coalesce(gpus, ''), driver"
                 " FROM runs JOIN targets ON run_id = id WHERE command IN ('run', 'import') OR (command = "
                 "'track' AND target_no = 1)"
                 " ORDER BY started, runs.rowid, target_no",
                 NULL, take_source, &reader, err) &&
        sql_each(store,
                 "SELECT run_id, 1, series, metric, ratio, low, high, case_name, coalesce(origin, ''), "
                 "version, value FROM tracked"
                 " WHERE instr(?, metric)",
                 wanted, take_point, &reader, err) &&
        sql_each(store,
                 "SELECT run_id, target_no, series, metric, value, low, high, case_no, NULL FROM runs CROSS "
                 "JOIN figures ON run_id = id"
                 " WHERE command IN ('run', 'import') AND instr(?, metric) AND value IS NOT NULL",
                 wanted, take_point, &reader, err) &&
        sql_each(store,
                 "SELECT target, case_name, version, note, metric, drift, kind FROM marks ORDER BY marked",
                 NULL, take_mark, history, err);
    buf_release(&metrics);
    buf_release(&reader.key);
    free(reader.series_of);
    string_table_release(&reader.keys);
    string_table_release(&reader.sources);
    return sql_end(store, ok && reader.ok, err);
}

bool series_add_marks(Store *store, const Mark *marks, size_t count, Error *err) {
    Timestamp now = clock_timestamp();
    bool ok = sql_begin(store, err);
    for (const Mark *mark = marks; ok && mark < marks + count; mark++) {
        const Field fields[] = {field_text("target", mark->target),
                                field_text("case", mark->case_name),
                                field_text("metric", METRICS[mark->metric].name),
                                field_text("version", mark->version),
                                field_integer("drift", mark->drift),
                                field_text("marked", now.text),
                                field_text("kind", change_status_name(mark->status)),
                                field_text("note", mark->note),
                                {0}};
        ok = sql_run(store, "REPLACE INTO marks VALUES (?, ?, ?, ?, ?, ?, ?, ?)", fields, NULL, err);
    }
    return sql_end(store, ok, err);
}
