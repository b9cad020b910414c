#include "reports/run/workload_sections.h"

#include "common/util/alloc.h"
#include "reports/run/sections.h"
#include "results/stats/summary/depth_curve.h"
#include "results/stats/summary/steps.h"

static const Metric CURVE_METRICS[] = {METRIC_GEN_TPS, METRIC_PROMPT_TPS};

/* A guard case's steps matter only if it has failed. */
static bool shows_steps(const Measurement *measurement) {
    return measurement->complete && steps_count(measurement->results) &&
           (!measurement->spec.is_guard || measurement->result_count == 1 ||
            measurement_verdict(measurement) == VERDICT_SLOWER);
}

static void add_step_row(Strings *cells, const Run *run, const Measurement *measurement, size_t step) {
    StepFigures first = steps_figures(measurement->results, step);
    strings_add(cells, measurement->spec.name);
    strings_add(cells, first.name);
    if (run->kind == RUN_FIGURES && run->target_count > 1)
        strings_adopt(cells, target_letter(measurement->results->target_index));
    strings_adopt(cells, xprintf(first.prompt_tokens > 0 ? "%.0f" : "-", first.prompt_tokens));
    for (size_t side = 0; side < measurement->result_count; side++)
        strings_adopt(cells, number_text(steps_figures(&measurement->results[side], step).ttft_ms));
    for (size_t side = 0; side < measurement->result_count; side++) {
        StepFigures figures = steps_figures(&measurement->results[side], step);
        bool is_known =
            figures.cached_pct >= 0 && (measurement->spec.own_metrics & METRIC_BIT(METRIC_CACHED_PCT));
        strings_adopt(cells, is_known
                                 ? xprintf("%s%.0f", figures.cache_is_reported ? "" : "~", figures.cached_pct)
                                 : xstrdup("-"));
    }
}

static Strings *add_step_table(Page *page, const Run *run) {
    static const char *const ONE[] = {"case", "step", "prompt tokens", "first token ms", "cached %", NULL};
    static const char *const SEVERAL[] = {"case",           "step",     "target", "prompt tokens",
                                          "first token ms", "cached %", NULL};
    static const char *const COMPARED[] = {"case",          "step",          "prompt tokens", "base first ms",
                                           "head first ms", "base cached %", "head cached %", NULL};
    if (run->kind != RUN_FIGURES)
        return page_add_table(page, COMPARED, 2);
    return run->target_count > 1 ? page_add_table(page, SEVERAL, 3) : page_add_table(page, ONE, 2);
}

static char *curve_text(const DepthCurve *curve, Metric metric, const char *label) {
    if (!curve->breaks_at)
        return xprintf("The curve of %s over depth has no break up to %zu tokens on %s.",
                       metric_plain_name(metric), curve->deepest, label);
    char *value = value_text(metric, curve->value), *expected = value_text(metric, curve->expected);
    char *text =
        xprintf("The curve of %s over depth %s between %zu and %zu tokens on %s: it is %s there, where the "
                "shallower depths lead to about %s.",
                metric_plain_name(metric), curve->is_sure ? "breaks" : "seems to break", curve->last_sound,
                curve->breaks_at, label, value, expected);
    free(expected);
    free(value);
    return text;
}

void section_workloads(Page *page, const Run *run, Strings *notes) {
    Strings *cells = NULL;
    for (const Measurement *each = run->measurements; each < run->measurements + run->measurement_count;
         each++)
        for (size_t step = 0; shows_steps(each) && step < steps_count(each->results); step++) {
            cells = cells ? cells : add_step_table(page, run);
            add_step_row(cells, run, each, step);
        }
    for (size_t target = 0; target < run->target_count; target++)
        for (size_t i = 0; i < COUNT_OF(CURVE_METRICS); i++) {
            DepthCurve curve = depth_curve(run, target, CURVE_METRICS[i]);
            if (curve.depths >= FEWEST_CURVE_DEPTHS)
                strings_adopt(notes, curve_text(&curve, CURVE_METRICS[i], run->targets[target].label));
        }
}

void steps_add_json(cJSON *object, const Result *result) {
    cJSON *steps = steps_count(result) ? cJSON_AddArrayToObject(object, "steps") : NULL;
    for (size_t step = 0; step < steps_count(result); step++) {
        StepFigures figures = steps_figures(result, step);
        cJSON *entry = json_push_object(steps);
        json_add_text(entry, "step", figures.name);
        cJSON_AddNumberToObject(entry, "prompt_tokens", figures.prompt_tokens);
        cJSON_AddNumberToObject(entry, "ttft_ms", figures.ttft_ms);
        cJSON_AddNumberToObject(entry, "cached_pct", figures.cached_pct);
        json_add_text(entry, "cached_from", figures.cache_is_reported ? "target" : "timing");
    }
}

static void add_curve(cJSON *entry, const DepthCurve *curve) {
    json_add_size(entry, "deepest", curve->deepest);
    if (!curve->breaks_at) {
        cJSON_AddNullToObject(entry, "breaks_at");
        return;
    }
    json_add_size(entry, "breaks_at", curve->breaks_at);
    cJSON_AddBoolToObject(entry, "sure", curve->is_sure);
    json_add_size(entry, "last_sound", curve->last_sound);
    cJSON_AddNumberToObject(entry, "value", curve->value);
    cJSON_AddNumberToObject(entry, "expected", curve->expected);
}

void depth_curves_add_json(cJSON *root, const Run *run) {
    cJSON *curves = NULL;
    for (size_t target = 0; target < run->target_count; target++)
        for (size_t i = 0; i < COUNT_OF(CURVE_METRICS); i++) {
            DepthCurve curve = depth_curve(run, target, CURVE_METRICS[i]);
            if (curve.depths < FEWEST_CURVE_DEPTHS)
                continue;
            curves = curves ? curves : cJSON_AddArrayToObject(root, "depth_curves");
            cJSON *entry = json_push_object(curves);
            json_add_text(entry, "target", run->targets[target].label);
            json_add_text(entry, "metric", METRICS[CURVE_METRICS[i]].name);
            add_curve(entry, &curve);
        }
}
