/* Saves a run: store_save and store_finish of store.h. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/path.h"
#include "common/util/secrets.h"
#include "common/util/text.h"
#include "common/util/utf8.h"
#include "common/util/version.h"
#include "results/stats/summary/summary.h"
#include "results/store/keys.h"
#include "results/store/profiles.h"
#include "results/store/save_telemetry.h"
#include "results/store/sql.h"
#include "suites/replay/replay.h"
#include "suites/workload/workload.h"

/* Joins and releases the names. Gives NULL if there are none. */
static char *list_or_null(Strings *names) {
    char *text = names->count ? strings_join(names, ", ") : NULL;
    strings_release(names);
    return text;
}

static char *gpu_names(const Run *run) {
    Strings names = {0};
    for (size_t i = 0; i < run->timeline.sensor_count; i++) {
        const Sensor *sensor = &run->timeline.sensors[i];
        if (sensor->kind != SENSOR_HOST && *sensor->name)
            strings_add(&names, sensor->name);
    }
    return list_or_null(&names);
}

static char *gpu_drivers(const Run *run) {
    Strings drivers = {0};
    for (size_t i = 0; i < run->timeline.sensor_count; i++) {
        const Sensor *sensor = &run->timeline.sensors[i];
        bool is_part_of_kernel = sensor->kind == SENSOR_AMD || sensor->kind == SENSOR_INTEL;
        const char *driver = is_part_of_kernel ? run->host.system : sensor->driver;
        if (sensor->kind != SENSOR_HOST && *driver && !strings_contain(&drivers, driver))
            strings_add(&drivers, driver);
    }
    return list_or_null(&drivers);
}

static bool save_run(Store *store, const Run *run, Error *err) {
    char *gpus = gpu_names(run), *driver = gpu_drivers(run);
    const Host *host = &run->host;
    Hash hardware = key_of_host(host);
    const Field fields[] = {
        field_text("id", run->id),
        field_text("command", run->command),
        field_text("started", run->started.text),
        field_text("status", "running"),
        field_text("tokpace_version", BUILD_VERSION),
        field_text("suite", run->suite),
        field_text("suite_text", run->suite_text),
        field_integer("seed", run->seed),
        field_real("threshold_pct", run->threshold_pct),
        field_real("budget_s", run->budget_s),
        field_text("hardware", hardware.hex),
        field_text("cpu", host->cpu),
        field_text("cpu_features", host->cpu_features),
        field_text("architecture", host->architecture),
        field_text("system", host->system),
        field_text("gpus", gpus),
        field_text("driver", driver),
        field_size("cpus", host->cpus),
        field_size("allowed_cpus", host->allowed_cpus),
        field_real("cpu_quota", host->limits.cpu_quota > 0 ? host->limits.cpu_quota : NAN),
        field_positive("memory_bytes", (int64_t)host->memory_bytes),
        field_positive("memory_limit_bytes", (int64_t)host->limits.memory_bytes),
        {0},
    };
    bool ok = sql_insert(store, "runs", fields, err);
    free(driver);
    free(gpus);
    return ok;
}

static bool save_target_info(Store *store, const Run *run, size_t index, Error *err) {
    const TargetInfo *info = &run->targets[index];
    char *params = json_print(info->params), *settings = json_print(info->settings);
    const Field fields[] = {
        field_text("run_id", run->id),
        field_size("target_no", index),
        field_text("label", info->label),
        field_text("name", info->name),
        field_text("kind", info->kind),
        field_text("params", params),
        field_text("build_command", info->build),
        field_text("start_command", info->start),
        field_text("git_commit", info->revision.commit),
        field_text("git_parents", info->revision.parents),
        field_flag_if("git_dirty", info->revision.commit != NULL, info->revision.dirty),
        field_text("model", info->model),
        field_text("model_hash", info->model_hash),
        field_text("engine", info->engine),
        field_text("engine_version", info->version),
        field_text("settings", settings),
        field_text("log_path", info->log_path),
        {0},
    };
    int64_t saved = 0;
    bool ok =
        sql_integer(store, "SELECT count(*) FROM targets WHERE run_id = :run_id AND target_no = :target_no",
                    fields, &saved, err);
    if (ok && !saved)
        ok = sql_insert(store, "targets", fields, err);
    free(params);
    free(settings);
    return ok;
}

/* The arrivals as JSON, or NULL if there are none. */
static char *arrivals_text(const Sample *sample) {
    if (!sample->arrival_count)
        return NULL;
    Buf text = {0};
    for (size_t i = 0; i < sample->arrival_count; i++)
        buf_printf(&text, "%c[%" PRId64 ",%zu]", i ? ',' : '[', sample->arrivals[i].at_ns,
                   sample->arrivals[i].tokens);
    buf_putc(&text, ']');
    return buf_take(&text);
}

/* The start of the reply as valid UTF-8 without secrets, or NULL if the reply was empty. */
static char *output_text(const Sample *sample) {
    const Buf *kept = &sample->output.kept;
    Buf valid = {0};
    utf8_add_valid(&valid, buf_text(kept), kept->length, true);
    char *text = valid.length ? secrets_redact(valid.data) : NULL;
    buf_release(&valid);
    return text;
}

/* A count of 0 is stored only if the target gave it. */
static Field cached_tokens_field(const Sample *sample) {
    return sample->reports_cache ? field_size("cached_tokens", sample->cached_tokens)
                                 : field_positive("cached_tokens", (int64_t)sample->cached_tokens);
}

static Field valid_field(const Sample *sample) {
    return field_flag_if("valid", sample->validity != REPLY_UNCHECKED, sample->validity == REPLY_VALID);
}

/* The numbers by which a row names its case, and its target if it has one. */
typedef struct {
    const char *run_id;
    size_t case_no, target_no;
} RowKey;

static bool save_attempt(Store *store, RowKey key, size_t sample_no, const Attempt *attempt, size_t number,
                         Error *err) {
    const Sample *sample = &attempt->sample;
    char *arrivals = arrivals_text(sample), *phases = *sample->step ? json_print(sample->phases_ns) : NULL;
    const Field fields[] = {
        field_text("run_id", key.run_id),
        field_size("case_no", key.case_no),
        field_size("target_no", key.target_no),
        field_size("sample_no", sample_no),
        field_size("attempt_no", number),
        field_integer("due_ns", attempt->due_ns),
        field_integer("late_ns", attempt->late_ns),
        field_text("failure", attempt->failure),
        field_size("marks", sample->flags),
        field_positive("prompt_tokens", (int64_t)sample->prompt_tokens),
        cached_tokens_field(sample),
        valid_field(sample),
        field_text("step", *sample->step ? sample->step : NULL),
        field_positive("tokens", (int64_t)sample->tokens),
        field_text("arrivals", arrivals),
        field_positive("output_bytes", (int64_t)sample->output.bytes),
        field_text("output_fault", reply_text_fault_name(sample->output.fault)),
        field_text("engine_phases_ns", phases),
        {0},
    };
    bool ok = sql_insert(store, "attempts", fields, err);
    free(phases);
    free(arrivals);
    return ok;
}

static bool save_sample(Store *store, RowKey key, const Sample *sample, size_t number, int64_t started_ns,
                        Error *err) {
    cJSON *window =
        sample->window_summary ? window_summary_to_json(sample->window_summary, started_ns) : NULL;
    char *telemetry = json_print(window);
    cJSON_Delete(window);
    char *arrivals = arrivals_text(sample), *phases = json_print(sample->phases_ns),
         *counters = json_print(sample->counters), *output = output_text(sample),
         *logprobs = json_print(sample->logprobs);
    const Field fields[] = {
        field_text("run_id", key.run_id),
        field_size("case_no", key.case_no),
        field_size("target_no", key.target_no),
        field_size("sample_no", number),
        field_integer("warmup", sample->warmup),
        field_integer("sliced", sample->sliced),
        field_integer("suspended", sample->suspended),
        field_size("start_no", sample->start),
        field_size("block_no", sample->block),
        field_size("prompt_no", sample->prompt),
        field_text("sent", sample->sent.text),
        field_positive("prompt_tokens", (int64_t)sample->prompt_tokens),
        field_size("tokens", sample->tokens),
        field_positive("ttft_ns", sample->arrivals[0].at_ns),
        field_positive("e2e_ns", sample->arrivals[sample->arrival_count - 1].at_ns),
        field_text("arrivals", arrivals),
        field_positive("load_ns", sample->load_ns),
        field_positive("cpu_ns", sample->cpu_ns),
        field_positive("cpu_window_ns", sample->cpu_window_ns),
        field_positive("rss_bytes", sample->rss_bytes),
        field_positive("first_request_ns", sample->first_request_ns),
        field_positive("private_bytes", sample->private_bytes),
        field_text("output_hash", sample->round ? NULL : sample->output.hash.hex),
        field_text("output_text", output),
        field_positive("output_bytes", (int64_t)sample->output.bytes),
        field_text("output_fault", reply_text_fault_name(sample->output.fault)),
        field_text("logprobs", logprobs),
        field_text("engine_phases_ns", phases),
        field_text("engine_counters", counters),
        field_text("telemetry", telemetry),
        field_size("marks", sample->flags),
        cached_tokens_field(sample),
        valid_field(sample),
        field_text("step", *sample->step ? sample->step : NULL),
        field_positive("drafted_tokens", (int64_t)sample->drafts.proposed),
        field_positive("accepted_tokens", (int64_t)sample->drafts.accepted),
        field_real("client_share", sample->round ? sample->round->client_share : NAN),
        {0},
    };
    bool ok = sql_insert(store, "samples", fields, err);
    for (size_t i = 0; ok && sample->round && i < sample->round->count; i++)
        ok = save_attempt(store, key, number, &sample->round->attempts[i], i, err);
    for (size_t i = 0; ok && i < sample->earlier_count; i++)
        ok = save_attempt(store, key, number, &(Attempt){.sample = sample->earlier[i]}, i, err);
    free(arrivals);
    free(phases);
    free(counters);
    free(telemetry);
    free(output);
    free(logprobs);
    return ok;
}

static bool save_figures(Store *store, RowKey key, const Result *result, MetricSet metrics, Hash series,
                         Error *err) {
    bool ok = true;
    for (Metric metric = 0; ok && metric < METRIC_COUNT; metric++) {
        const Estimate *figure = &result->figures[metric];
        const Field fields[] = {
            field_text("run_id", key.run_id),
            field_size("case_no", key.case_no),
            field_size("target_no", key.target_no),
            field_text("metric", METRICS[metric].name),
            field_text("series", series.hex),
            field_text("unit", METRICS[metric].unit),
            field_real("value", figure->value),
            field_real("low", figure->low),
            field_real("high", figure->high),
            field_size("samples", figure->samples),
            field_text("absent", figure->absent),
            field_integer("estimated", figure->estimated),
            {0},
        };
        if (metrics & METRIC_BIT(metric))
            ok = sql_insert(store, "figures", fields, err);
    }
    return ok;
}

static bool save_comparison(Store *store, RowKey key, const Measurement *measurement,
                            const MetricComparison *row, Error *err) {
    double levels[2];
    summary_levels(measurement, row, levels);
    const Field fields[] = {
        field_text("run_id", key.run_id),
        field_size("case_no", key.case_no),
        field_text("metric", METRICS[row->metric].name),
        field_size("base_target_no", measurement->results[BASE].target_index),
        field_size("head_target_no", measurement->results[HEAD].target_index),
        field_integer("gated", row->gated),
        field_real("slowdown_pct", row->slowdown.pct),
        field_real("low", row->slowdown.low),
        field_real("high", row->slowdown.high),
        field_text("verdict", verdict_name(row->verdict)),
        field_size("pairs", row->pairs),
        field_size("blocks", row->blocks),
        field_real("threshold_pct", row->threshold_pct),
        field_real("base_value", levels[BASE]),
        field_real("head_value", levels[HEAD]),
        field_real("base_cost", row->base_cost),
        {0},
    };
    return sql_insert(store, "comparisons", fields, err);
}

/* A case that was cut short keeps its samples, but gets no figures or comparisons. */
static bool save_measurement(Store *store, const Run *run, size_t index, Error *err) {
    const Measurement *measurement = &run->measurements[index];
    const Method *method = &measurement->method;
    cJSON *json = case_params(&measurement->spec);
    char *params = json_print(json);
    RowKey key = {.run_id = run->id, .case_no = index};
    bool compared = method->pairing != PAIRING_NONE;
    const Field fields[] = {
        field_text("run_id", key.run_id),
        field_size("case_no", key.case_no),
        field_text("name", measurement->spec.name),
        field_text("params", params),
        field_text("replay_file",
                   measurement->spec.replay ? path_name(measurement->spec.replay->path) : NULL),
        field_text("pairing", pairing_name(method->pairing)),
        field_text("pairing_reason", compared ? method->reason : NULL),
        field_positive("looks", (int64_t)method->analyses),
        field_flag_if("out_of_budget", compared, method->out_of_budget),
        field_flag_if("one_start", compared, method->one_start),
        field_flag_if("overtime", compared, method->overtime),
        field_integer("interleaved", measurement->interleaved),
        field_integer("complete", measurement->complete),
        field_real("elapsed_s", measurement->elapsed_s),
        {0},
    };
    bool ok = sql_insert(store, "cases", fields, err);
    for (const Result *result = measurement->results;
         ok && result < measurement->results + measurement->result_count; result++) {
        key.target_no = result->target_index;
        const TargetInfo *info = &run->targets[result->target_index];
        Hash series =
            key_of_series(key_of_host(&run->host), info->model_hash ? info->model_hash : info->model,
                          info->name, info->params, params);
        ok = save_target_info(store, run, result->target_index, err);
        for (size_t i = 0; ok && i < result->sample_count; i++)
            ok = save_sample(store, key, &result->samples[i], i, run->started_ns, err);
        if (ok && measurement->complete)
            ok = save_figures(store, key, result, case_metrics(&measurement->spec), series, err);
    }
    for (size_t i = 0; ok && measurement->complete && i < measurement->row_count; i++)
        if (row_is_shown(&measurement->rows[i]))
            ok = save_comparison(store, key, measurement, &measurement->rows[i], err);
    free(params);
    cJSON_Delete(json);
    return ok;
}

static bool save_findings(Store *store, const Run *run, size_t first, Error *err) {
    bool ok = true;
    for (size_t i = first; ok && i < run->findings.count; i++) {
        const Finding *finding = &run->findings.items[i];
        const Share *share = share_is_set(&finding->share) ? &finding->share : NULL;
        const Field fields[] = {field_text("run_id", run->id),
                                field_size("finding_no", i),
                                field_text("code", finding->code),
                                field_text("evidence", finding->evidence),
                                field_text("remedy", finding->remedy),
                                field_integer("cause", finding->is_cause),
                                field_integer("proven", finding->proven),
                                field_real("cost_pct", finding->cost_pct),
                                field_text("about", about_name(finding->about)),
                                field_integer("tip", finding->is_tip),
                                field_text("case_name", share ? share->case_name : NULL),
                                field_text("metric", share ? share->metric : NULL),
                                field_real("share_pct", share ? share->pct : NAN),
                                field_real("unexplained_pct", share ? share->unexplained_pct : NAN),
                                {0}};
        ok = sql_insert(store, "findings", fields, err);
    }
    return ok;
}

bool store_keeps(const Measurement *measurement) {
    return measurement->results[BASE].sample_count + measurement->results[HEAD].sample_count > 0;
}

bool store_save(Store *store, const Run *run, size_t index, Error *err) {
    bool is_new = !text_equal(store->saved_run, run->id);
    bool ok = sql_begin(store, err);
    if (ok && is_new)
        ok = save_run(store, run, err);
    ok = ok && save_measurement(store, run, index, err) && store_save_timeline(store, run, is_new, err) &&
         save_findings(store, run, is_new ? 0 : store->saved_findings, err);
    if (!sql_end(store, ok, err))
        return false;
    memcpy(store->saved_run, run->id, sizeof run->id);
    store->saved_findings = run->findings.count;
    return true;
}

bool store_finish(Store *store, const Run *run, const char *status, const char *failure, Error *err) {
    if (!text_equal(store->saved_run, run->id))
        return true;
    Timestamp now = clock_timestamp();
    bool has_verdict = !failure && run->kind == RUN_COMPARISON;
    const Field fields[] = {field_text("finished", now.text),
                            field_text("status", status),
                            field_text("error", failure),
                            field_text("verdict", has_verdict ? verdict_name(run_verdict(run)) : NULL),
                            field_text("id", run->id),
                            {0}};
    bool ok = sql_begin(store, err) && save_findings(store, run, store->saved_findings, err) &&
              store_save_profile(store, run, err) && sql_run(store, sql_file("finish_run"), fields, err);
    return sql_end(store, ok, err);
}
