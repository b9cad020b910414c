#include "results/store/imported.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/string_table.h"
#include "common/util/text.h"
#include "common/util/version.h"
#include "results/store/keys.h"
#include "results/store/sql.h"

static const char *or_empty(const char *text) {
    return text ? text : "";
}

/* Appends the text from which a run's id is hashed. Stores hold those ids, so the text can never change. */
static void describe(Buf *out, const SummaryResult *result) {
    buf_printf(out, "%s\n%s\n%s\n%s\n%s\n%s\n%s\n", result->label, or_empty(result->model),
               or_empty(result->hardware), or_empty(result->version), or_empty(result->revision.commit),
               result->measured.text, result->case_name);
    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        if (result->has & METRIC_BIT(metric))
            buf_printf(out, "%s %.9g\n", METRICS[metric].name, result->figures[metric].value);
}

void imported_name_runs(SummaryTable *summary, size_t first) {
    SummaryResult *entries = summary->entries;
    while (first < summary->count) {
        size_t end = first;
        Buf text = {0};
        while (end < summary->count && text_equal(entries[end].hardware, entries[first].hardware) &&
               text_equal(entries[end].version, entries[first].version))
            describe(&text, &entries[end++]);
        Hash hash = hash_bytes(text.data, text.length);
        buf_release(&text);
        /* The id is a UUID of version 8, the version for hashes other than MD5 and SHA-1. */
        for (const char *hex = hash.hex; first < end; first++)
            snprintf(entries[first].run, sizeof entries[first].run, "%.8s-%.4s-8%.3s-8%.3s-%.12s", hex,
                     hex + 8, hex + 13, hex + 17, hex + 20);
        entries[end - 1].ends_run = true;
    }
}

typedef struct {
    Store *store;
    SqlKept *runs, *targets, *cases, *figures; /* the statements that insert into those tables */
    StringTable run_targets;                   /* numbers the current run's targets, by label and model */
} Writer;

static bool save_run(Writer *writer, const SummaryResult *result, Error *err) {
    Timestamp now = clock_timestamp();
    Hash hardware = key_of_named_hardware(result->hardware);
    const Field fields[] = {field_text("id", result->run),
                            field_text("command", "import"),
                            field_text("started", *result->measured.text ? result->measured.text : now.text),
                            field_text("finished", now.text),
                            field_text("status", "complete"),
                            field_text("tokpace_version", BUILD_VERSION),
                            field_text("hardware", hardware.hex),
                            field_text("cpu", result->hardware),
                            {0}};
    return sql_insert_kept(writer->store, &writer->runs, "runs", fields, err);
}

/* Finds the result's target in its run, or adds it. Either way, it sets `*target_no`. */
static bool save_target(Writer *writer, const SummaryResult *result, size_t *target_no, Error *err) {
    char *key = xprintf("%zu %s%s", strlen(result->label), result->label, or_empty(result->model));
    size_t known = writer->run_targets.texts.count;
    *target_no = string_table_add(&writer->run_targets, key);
    free(key);
    if (*target_no < known)
        return true;
    char *params = json_print(result->params), *settings = json_print(result->settings);
    const Field fields[] = {field_text("run_id", result->run),
                            field_size("target_no", *target_no),
                            field_text("label", result->label),
                            field_text("model", result->model),
                            field_text("name", result->name),
                            field_text("kind", "import"),
                            field_text("params", params),
                            field_text("git_commit", result->revision.commit),
                            field_text("git_parents", result->revision.parents),
                            field_flag_if("git_dirty", result->revision.commit != NULL, false),
                            field_text("engine", result->form),
                            field_text("engine_version", result->version),
                            field_text("settings", settings),
                            {0}};
    bool ok = sql_insert_kept(writer->store, &writer->targets, "targets", fields, err);
    free(settings);
    free(params);
    return ok;
}

static bool save_figure(Writer *writer, const SummaryResult *result, size_t case_no, size_t target_no,
                        Metric metric, Hash series, Error *err) {
    bool has = result->has & METRIC_BIT(metric);
    Estimate figure = has ? result->figures[metric]
                          : (Estimate){NAN, NAN, NAN, .absent = summary_result_why_absent(result, metric)};
    const Field fields[] = {field_text("run_id", result->run),
                            field_size("case_no", case_no),
                            field_size("target_no", target_no),
                            field_text("series", series.hex),
                            field_text("metric", METRICS[metric].name),
                            field_text("unit", METRICS[metric].unit),
                            field_real("value", figure.value),
                            field_real("low", figure.low),
                            field_real("high", figure.high),
                            field_positive("samples", (int64_t)figure.samples),
                            field_text("absent", figure.absent),
                            {0}};
    return sql_insert_kept(writer->store, &writer->figures, "figures", fields, err);
}

static bool save_result(Writer *writer, const SummaryResult *result, size_t case_no, Error *err) {
    cJSON *dimensions = case_dimensions_params(result->shape);
    char *case_params = json_print(dimensions);
    const Field fields[] = {field_text("run_id", result->run),
                            field_size("case_no", case_no),
                            field_text("name", result->case_name),
                            field_text("params", case_params),
                            field_text("pairing", UNPAIRED),
                            field_integer("complete", 1),
                            {0}};
    Hash series = key_of_series(key_of_named_hardware(result->hardware), result->model, result->name,
                                result->params, case_params);
    size_t target_no = 0;
    bool ok = save_target(writer, result, &target_no, err) &&
              sql_insert_kept(writer->store, &writer->cases, "cases", fields, err);
    for (Metric metric = 0; ok && metric < METRIC_COUNT; metric++)
        if ((result->has | result->untimed) & METRIC_BIT(metric))
            ok = save_figure(writer, result, case_no, target_no, metric, series, err);
    free(case_params);
    cJSON_Delete(dimensions);
    return ok;
}

bool imported_begin(Store *store, Error *err) {
    return sql_begin(store, err);
}

/* Saves the results from `first` up to `end`, which make one run, unless the store has that run. */
static bool save_if_new(Writer *writer, const SummaryResult *first, const SummaryResult *end, size_t *added,
                        Error *err) {
    int64_t already_stored = 0;
    if (!sql_integer(writer->store, "SELECT count(*) FROM runs WHERE id = :id",
                     FIELDS(field_text("id", first->run)), &already_stored, err))
        return false;
    if (already_stored)
        return true;
    bool ok = save_run(writer, first, err);
    for (const SummaryResult *result = first; ok && result < end; result++)
        ok = save_result(writer, result, (size_t)(result - first), err);
    string_table_release(&writer->run_targets);
    *added += (size_t)(end - first);
    return ok;
}

bool imported_add(Store *store, const SummaryTable *summary, size_t *added, Error *err) {
    Writer writer = {.store = store};
    bool ok = true;
    for (size_t first = 0, last = 0; ok && last < summary->count; last++)
        if (summary->entries[last].ends_run) {
            ok = save_if_new(&writer, &summary->entries[first], &summary->entries[last + 1], added, err);
            first = last + 1;
        }
    sql_release_kept(writer.runs);
    sql_release_kept(writer.targets);
    sql_release_kept(writer.cases);
    sql_release_kept(writer.figures);
    return ok;
}

bool imported_end(Store *store, bool ok, Error *err) {
    return sql_end(store, ok, err);
}
