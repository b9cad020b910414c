/* A run's report as JSON. Users' scripts rely on its members, so add new ones freely, but never remove or
 * rename one. cJSON writes NaN and infinity as null. */
#include <stdlib.h>

#include "reports/run/guard_wording.h"
#include "reports/run/run_report.h"
#include "reports/run/sections.h"
#include "reports/run/workload_sections.h"
#include "results/stats/compare/noise.h"
#include "results/stats/summary/summary.h"
#include "suites/workload/workload.h"

static void add_machine(cJSON *root, const Host *host) {
    cJSON *machine = cJSON_AddObjectToObject(root, "machine");
    json_add_text(machine, "cpu", host->cpu);
    json_add_text(machine, "cpu_features", host->cpu_features);
    json_add_size(machine, "allowed_cpus", host->allowed_cpus);
    json_add_text(machine, "system", host->system);
}

static void add_target_info(cJSON *targets, const TargetInfo *info) {
    cJSON *target = json_push_object(targets);
    json_add_text(target, "target", info->label);
    json_add_text(target, "kind", info->kind);
    json_add_copy(target, "params", info->params);
    json_add_text(target, "model", info->model);
    json_add_text(target, "model_hash", info->model_hash);
    json_add_text(target, "engine", info->engine);
    json_add_text(target, "version", info->version);
    json_add_copy(target, "settings", info->settings);
    json_add_text(target, "commit", info->revision.commit);
    cJSON_AddBoolToObject(target, "dirty", info->revision.dirty);
}

/* Adds the case's name, the model, and the parameters of both the case and the target. */
static void add_request(cJSON *object, const Case *spec, const TargetInfo *info) {
    json_add_text(object, "case", spec->name);
    json_add_text(object, "model", info->model);
    cJSON *params = case_params(spec);
    const cJSON *param = NULL;
    cJSON_ArrayForEach(param, info->params) {
        if (!json_get(params, param->string))
            json_add_copy(params, param->string, param);
    }
    cJSON_AddItemToObject(object, "params", params);
}

static cJSON *add_figure(cJSON *object, Metric metric, const Estimate *figure) {
    cJSON *entry = cJSON_AddObjectToObject(object, METRICS[metric].name);
    cJSON_AddNumberToObject(entry, "value", figure->value);
    cJSON_AddNumberToObject(entry, "low", figure->low);
    cJSON_AddNumberToObject(entry, "high", figure->high);
    return entry;
}

static void add_figures(cJSON *object, const Case *spec, const Result *result) {
    cJSON *metrics = cJSON_AddObjectToObject(object, "metrics"),
          *units = cJSON_AddObjectToObject(object, "unit");
    cJSON *absent = cJSON_AddObjectToObject(object, "absent");
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        const Estimate *figure = &result->figures[metric];
        const MetricInfo *info = &METRICS[metric];
        if (!(case_metrics(spec) & METRIC_BIT(metric)))
            continue;
        if (figure->absent) {
            json_add_text(absent, info->name, figure->absent);
            continue;
        }
        cJSON *entry = add_figure(metrics, metric, figure);
        cJSON_AddBoolToObject(entry, "estimated", figure->estimated);
        json_add_text(entry, "unit", info->unit);
        json_add_size(entry, "samples", figure->samples);
        json_add_text(units, info->name, info->unit);
    }
}

static void add_ratios(cJSON *object, const Result *result) {
    cJSON *ratios = cJSON_AddObjectToObject(object, "ratios");
    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        if (result->ratios[metric].samples)
            add_figure(ratios, metric, &result->ratios[metric]);
}

static const cJSON *phases_of(const Sample *sample) {
    return sample->warmup ? NULL : sample->phases_ns;
}

static const cJSON *counters_of(const Sample *sample) {
    return sample->warmup ? NULL : sample->counters;
}

/* For each number that the engine reported, adds its mean over the requests, divided by `unit`. */
static void add_means(cJSON *means, const Result *result, const cJSON *(*numbers_of)(const Sample *),
                      double unit) {
    double counted = 0;
    for (size_t i = 0; i < result->sample_count; i++)
        if (numbers_of(&result->samples[i]))
            counted++;
    for (size_t i = 0; i < result->sample_count; i++) {
        const cJSON *number = NULL, *numbers = numbers_of(&result->samples[i]);
        cJSON_ArrayForEach(number, numbers) {
            double sum = json_number(means, number->string, 0) + cJSON_GetNumberValue(number);
            cJSON_DeleteItemFromObjectCaseSensitive(means, number->string);
            cJSON_AddNumberToObject(means, number->string, sum);
        }
    }
    for (cJSON *sum = means->child; sum; sum = sum->next)
        cJSON_SetNumberHelper(sum, sum->valuedouble / counted / unit);
}

static void add_result(cJSON *results, const Run *run, const Measurement *measurement, const Result *result) {
    cJSON *object = json_push_object(results);
    json_add_text(object, "target", run->targets[result->target_index].label);
    add_request(object, &measurement->spec, &run->targets[result->target_index]);
    add_figures(object, &measurement->spec, result);
    steps_add_json(object, result);
    if (measurement->interleaved)
        add_ratios(object, result);
    cJSON_AddBoolToObject(object, "own_figures", (result->flags & SAMPLE_OWN_TIMES) != 0);
    add_means(cJSON_AddObjectToObject(object, "engine_phases_ms"), result, phases_of, 1e6);
    add_means(cJSON_AddObjectToObject(object, "engine_counters"), result, counters_of, 1);
    if (result->window_summary)
        cJSON_AddItemToObject(object, "telemetry", window_summary_to_json(result->window_summary, 0));
    json_add_size(object, "requests", result->totals.requests);
    json_add_size(object, "failed", result->totals.failed);
    json_add_size(object, "stalled", result->totals.stalled);
    cJSON_AddNumberToObject(object, "total_s", result->totals.total_s);
}

static void add_advice(cJSON *object, Noise noise) {
    cJSON_AddNumberToObject(object, "findable_pct", noise.findable_pct);
    cJSON_AddNumberToObject(object, "suggested_threshold_pct", noise.threshold_pct);
}

static void add_row(cJSON *rows, const Run *run, const Measurement *measurement,
                    const MetricComparison *row) {
    cJSON *object = json_push_object(rows);
    add_request(object, &measurement->spec, &run->targets[measurement->results[HEAD].target_index]);
    json_add_text(object, "metric", METRICS[row->metric].name);
    json_add_text(object, "unit", METRICS[row->metric].unit);
    double levels[2];
    summary_levels(measurement, row, levels);
    cJSON_AddNumberToObject(object, "base", levels[BASE]);
    cJSON_AddNumberToObject(object, "head", levels[HEAD]);
    cJSON_AddNumberToObject(object, "slowdown_pct", row->slowdown.pct);
    cJSON_AddNumberToObject(object, "low", row->slowdown.low);
    cJSON_AddNumberToObject(object, "high", row->slowdown.high);
    json_add_text(object, "verdict", verdict_name(row->verdict));
    cJSON_AddBoolToObject(object, "gated", row->gated);
    cJSON_AddBoolToObject(object, "could_be_large", row_could_be_large(row));
    cJSON_AddNumberToObject(object, "threshold_pct", row->threshold_pct);
    cJSON_AddNumberToObject(object, "base_cost", row->base_cost);
    cJSON_AddNumberToObject(object, "added", row->base_cost * row->slowdown.pct / 100);
    json_add_text(object, "added_unit", METRICS[row->metric].cost_unit);
    cJSON_AddNumberToObject(object, "more_s", row->more_s);
    json_add_text(object, "pairing", pairing_name(measurement->method.pairing));
    json_add_text(object, "pairing_reason", measurement->method.reason);
    json_add_size(object, "pairs", row->pairs);
    json_add_size(object, "blocks", row->blocks);
    cJSON_AddNumberToObject(object, "elapsed_s", measurement->elapsed_s);
    if (run->kind != RUN_CALIBRATION)
        return;
    cJSON *noise = cJSON_AddObjectToObject(object, "noise_pct");
    cJSON_AddNumberToObject(noise, "request", row->noise.request_pct);
    cJSON_AddNumberToObject(noise, "pair", row->noise.pair_pct);
    cJSON_AddNumberToObject(noise, "start", row->noise.start_pct);
    add_advice(object, row->noise);
}

static void add_verdict(cJSON *root, const Run *run) {
    char *sentence = verdict_sentence(run), *advice = verdict_advice(run);
    json_add_text(root, "verdict", verdict_name(run_verdict(run)));
    json_add_text(root, "summary", sentence);
    json_add_text(root, "advice", advice);
    free(advice);
    free(sentence);
}

static void add_skipped(cJSON *root, const Run *run) {
    cJSON *skipped = cJSON_AddArrayToObject(root, "skipped_cases");
    for (const Measurement *each = run->measurements; each < run->measurements + run->measurement_count;
         each++) {
        if (!measurement_is_skipped(each))
            continue;
        cJSON *entry = json_push_object(skipped);
        json_add_text(entry, "case", each->spec.name);
        json_add_text(entry, "reason", each->lack);
    }
}

cJSON *report_run_json(const RunReport *report) {
    const Run *run = report->run;
    cJSON *root = cJSON_CreateObject();
    if (report->failure)
        json_add_text(root, "error", report->failure);
    else if (run->kind == RUN_COMPARISON)
        add_verdict(root, run);
    else if (run->kind == RUN_CALIBRATION)
        add_advice(root, noise_of_run(run));
    cJSON *rows = run->kind != RUN_FIGURES ? cJSON_AddArrayToObject(root, "rows") : NULL;
    cJSON *results = cJSON_AddArrayToObject(root, "results");
    for (const Measurement *each = run->measurements; each < run->measurements + run->measurement_count;
         each++) {
        for (size_t i = 0; each->complete && i < each->row_count; i++)
            if (row_is_shown(&each->rows[i]))
                add_row(rows, run, each, &each->rows[i]);
        for (size_t i = 0; each->complete && i < each->result_count; i++)
            add_result(results, run, each, &each->results[i]);
    }
    depth_curves_add_json(root, run);
    if (run->kind == RUN_COMPARISON) {
        cJSON_AddItemToObject(root, "outputs", excerpts_json(run));
        paired_profile_to_json(&run->profile, root);
    }
    json_add_texts(root, "not_checked", &run->unchecked);
    add_skipped(root, run);
    findings_to_json(&run->findings, root);
    cJSON *targets = cJSON_AddArrayToObject(root, "targets");
    for (size_t i = 0; i < run->target_count; i++)
        add_target_info(targets, &run->targets[i]);
    json_add_text(root, "run", run->id);
    json_add_text(root, "suite", run->suite);
    cJSON_AddNumberToObject(root, "seed", (double)run->seed);
    if (run->kind != RUN_FIGURES) {
        cJSON_AddNumberToObject(root, "threshold_pct", run->threshold_pct);
        cJSON_AddNumberToObject(root, "budget_s", run->budget_s);
    }
    json_add_text(root, "store", report->store_path);
    add_machine(root, &run->host);
    return root;
}
