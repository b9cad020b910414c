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

static void describe(Buf *out, const SummaryResult *entry) {
    buf_printf(out, "%s\n%s\n%s\n%s\n%s\n%s\n%s\n", entry->label, or_empty(entry->model),
               or_empty(entry->hardware), or_empty(entry->version), or_empty(entry->revision.commit),
               entry->measured.text, entry->case_name);
    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        if (entry->has & METRIC_BIT(metric))
            buf_printf(out, "%s %.9g\n", METRICS[metric].name, entry->figures[metric].value);
}

void imported_name_runs(SummaryTable *summary, size_t first) {
    SummaryResult *entries = summary->entries;
    for (size_t end = first; first < summary->count;) {
        Buf text = {0};
        while (end < summary->count && text_equal(entries[end].hardware, entries[first].hardware) &&
               text_equal(entries[end].version, entries[first].version))
            describe(&text, &entries[end++]);
        Hash hash = hash_bytes(text.data, text.length);
        buf_release(&text);
        /* A UUID of version 8, which is the one for other hashes than MD5 and SHA-1. */
        for (const char *hex = hash.hex; first < end; first++)
            snprintf(entries[first].run, sizeof entries[first].run, "%.8s-%.4s-8%.3s-8%.3s-%.12s", hex,
                     hex + 8, hex + 13, hex + 17, hex + 20);
        entries[end - 1].ends_run = true;
    }
}

static bool save_run(Store *store, const SummaryResult *entry, Error *err) {
    Timestamp now = clock_timestamp();
    Hash hardware = key_of_named_hardware(entry->hardware);
    const Field fields[] = {field_text("id", entry->run),
                            field_text("command", "import"),
                            field_text("started", *entry->measured.text ? entry->measured.text : now.text),
                            field_text("finished", now.text),
                            field_text("status", "complete"),
                            field_text("tokpace_version", BUILD_VERSION),
                            field_text("hardware", hardware.hex),
                            field_text("cpu", entry->hardware),
                            {0}};
    return sql_insert(store, "runs", fields, err);
}

/* Finds the entry's target in its run, or adds it. */
static bool save_target(Store *store, const SummaryResult *entry, const char *params, int64_t *number,
                        Error *err) {
    const Field key[] = {field_text("run_id", entry->run),
                         field_text("label", entry->label),
                         field_text("model", entry->model),
                         {0}};
    int64_t count = 0;
    if (!sql_run(store, "SELECT count(*) FROM targets WHERE run_id = ?", (const Field[]){key[0], {0}}, &count,
                 err) ||
        !sql_run(
            store,
            "SELECT coalesce(min(target_no), -1) FROM targets WHERE run_id = ? AND label = ? AND model IS ?",
            key, number, err))
        return false;
    if (*number >= 0)
        return true;
    char *settings = json_print(entry->settings);
    const Field fields[] = {key[0],
                            key[1],
                            key[2],
                            field_integer("target_no", *number = count),
                            field_text("name", entry->name),
                            field_text("kind", "import"),
                            field_text("params", params),
                            field_text("git_commit", entry->revision.commit),
                            field_text("git_parents", entry->revision.parents),
                            entry->revision.commit ? field_integer("git_dirty", 0)
                                                   : field_text("git_dirty", NULL),
                            field_text("engine", entry->form),
                            field_text("engine_version", entry->version),
                            field_text("settings", settings),
                            {0}};
    bool ok = sql_insert(store, "targets", fields, err);
    free(settings);
    return ok;
}

/* `key` is the run, the case and the target. */
static bool save_figure(Store *store, const Field key[3], const SummaryResult *entry, Metric metric,
                        Hash series, Error *err) {
    bool has = entry->has & METRIC_BIT(metric);
    Estimate figure = has ? entry->figures[metric] : (Estimate){NAN, NAN, NAN, .absent = UNTIMED_REASON};
    const Field fields[] = {key[0],
                            key[1],
                            key[2],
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

static bool save_entry(Store *store, const SummaryResult *entry, size_t number, Error *err) {
    cJSON *shape = case_dimensions_params(entry->shape);
    char *case_params = json_print(shape), *params = json_print(entry->params);
    Field key[3] = {field_text("run_id", entry->run), field_size("case_no", number),
                    field_integer("target_no", 0)};
    const Field fields[] = {key[0],
                            key[1],
                            field_text("name", entry->case_name),
                            field_text("params", case_params),
                            field_text("pairing", UNPAIRED),
                            field_integer("complete", 1),
                            {0}};
    Hash series = key_of_series(key_of_named_hardware(entry->hardware), entry->model, entry->name,
                                entry->params, case_params);
    bool ok =
        save_target(store, entry, params, &key[2].integer, err) && sql_insert(store, "cases", fields, err);
    for (Metric metric = 0; ok && metric < METRIC_COUNT; metric++)
        ok = !((entry->has | entry->untimed) & METRIC_BIT(metric)) ||
             save_figure(store, key, entry, metric, series, err);
    free(params);
    free(case_params);
    cJSON_Delete(shape);
    return ok;
}

bool imported_save(Store *store, const SummaryTable *summary, size_t *added, Error *err) {
    bool ok = sql_begin(store, err);
    int64_t stored = 0;
    *added = 0;
    for (size_t i = 0, number = 0; ok && i < summary->count; i++) {
        const SummaryResult *entry = &summary->entries[i];
        if (!number)
            ok = sql_run(store, "SELECT count(*) FROM runs WHERE id = ?",
                         (const Field[]){field_text("id", entry->run), {0}}, &stored, err) &&
                 (stored || save_run(store, entry, err));
        ok = ok && (stored || save_entry(store, entry, number, err));
        *added += !stored;
        number = entry->ends_run ? 0 : number + 1;
    }
    return sql_end(store, ok, err);
}
