#include "results/store/imported.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "common/util/alloc.h"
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

static bool save_run(Store *store, const SummaryResult *result, Error *err) {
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
    return sql_insert(store, "runs", fields, err);
}

/* Finds the result's target in its run, or adds it. Either way, it sets `*target_no`. */
static bool save_target(Store *store, const SummaryResult *result, const char *params, size_t *target_no,
                        Error *err) {
    const Field *key = FIELDS(field_text("run_id", result->run), field_text("label", result->label),
                              field_text("model", result->model));
    SqlRows numbers = {0};
    bool ok = sql_rows(store, sql_file("imported_target"), key, &numbers, err);
    bool exists = ok && column_text_or_null(numbers.items, "existing_no");
    if (ok)
        *target_no = column_count(numbers.items, exists ? "existing_no" : "next_no");
    sql_rows_release(&numbers);
    if (!ok || exists)
        return ok;
    char *settings = json_print(result->settings);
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
    ok = sql_insert(store, "targets", fields, err);
    free(settings);
    return ok;
}

static bool save_figure(Store *store, const SummaryResult *result, size_t case_no, size_t target_no,
                        Metric metric, Hash series, Error *err) {
    bool has = result->has & METRIC_BIT(metric);
    Estimate figure = has ? result->figures[metric] : (Estimate){NAN, NAN, NAN, .absent = UNTIMED_REASON};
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
    return sql_insert(store, "figures", fields, err);
}

static bool save_result(Store *store, const SummaryResult *result, size_t case_no, Error *err) {
    cJSON *dimensions = case_dimensions_params(result->shape);
    char *case_params = json_print(dimensions), *params = json_print(result->params);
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
    bool ok = save_target(store, result, params, &target_no, err) && sql_insert(store, "cases", fields, err);
    for (Metric metric = 0; ok && metric < METRIC_COUNT; metric++)
        if ((result->has | result->untimed) & METRIC_BIT(metric))
            ok = save_figure(store, result, case_no, target_no, metric, series, err);
    free(params);
    free(case_params);
    cJSON_Delete(dimensions);
    return ok;
}

bool imported_save(Store *store, const SummaryTable *summary, size_t *added, Error *err) {
    bool ok = sql_begin(store, err);
    int64_t already_stored = 0;
    size_t case_no = 0;
    *added = 0;
    for (size_t i = 0; ok && i < summary->count; i++) {
        const SummaryResult *result = &summary->entries[i];
        if (case_no == 0) {
            ok = sql_integer(store, "SELECT count(*) FROM runs WHERE id = :id",
                             FIELDS(field_text("id", result->run)), &already_stored, err);
            if (ok && !already_stored)
                ok = save_run(store, result, err);
        }
        if (ok && !already_stored) {
            ok = save_result(store, result, case_no, err);
            ++*added;
        }
        case_no = result->ends_run ? 0 : case_no + 1;
    }
    return sql_end(store, ok, err);
}
