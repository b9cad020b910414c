#include "results/record/run.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "common/os/entropy.h"
#include "common/util/alloc.h"
#include "common/util/rng.h"

/* A longer budget than this is never advised, since no one would wait for it. */
#define LONGEST_ADVISED_S 86400.0

void run_init(Run *run, const char *command) {
    *run = (Run){.command = command, .started = clock_timestamp(), .started_ns = clock_now_ns()};
    uint64_t high = entropy_bits(), low = entropy_bits();
    snprintf(run->id, sizeof run->id, "%08" PRIx64 "-%04" PRIx64 "-4%03" PRIx64 "-%04" PRIx64 "-%012" PRIx64,
             high >> 32, high >> 16 & 0xFFFF, high & 0xFFF, 0x8000 | low >> 50,
             low & UINT64_C(0xFFFFFFFFFFFF));
    host_describe(&run->host);
}

void run_add_finding(Run *run, const char *code, const char *remedy, const char *evidence_format, ...) {
    char text[sizeof(Error)];
    va_list args;
    va_start(args, evidence_format);
    vsnprintf(text, sizeof text, evidence_format, args);
    va_end(args);
    findings_add(&run->findings, &(Finding){code, text, (char *)remedy, .proven = true, .cost_pct = NAN,
                                            .about = run->kind == RUN_FIGURES ? ABOUT_NEITHER : ABOUT_BOTH});
}

bool row_could_be_large(const MetricComparison *row) {
    /* These rows count requests, and have no interval. */
    bool counts = (OUTPUT_METRICS | REQUEST_SHARES) & METRIC_BIT(row->metric);
    double largest_pct = counts ? row->slowdown.pct : row->slowdown.high;
    return row->gated && row->verdict == VERDICT_UNSURE &&
           (isnan(largest_pct) || largest_pct >= LARGE_SLOWDOWN_PCT);
}

/* A case ends short of its budget when no further block fits, so the time that it needs may be hardly more
 * than the budget that it had. Advising that would not help, so twice the budget is advised instead. */
double row_needed_budget_s(const Run *run, const Measurement *measurement, const MetricComparison *row) {
    if (row->more_s > LONGEST_ADVISED_S)
        return INFINITY;
    double needed_s = measurement->method.spent_s + row->more_s;
    double given_s =
        measurement->spec.endurance == ENDURANCE_TIMED ? measurement->spec.time_s : run->budget_s;
    return needed_s > 1.1 * given_s ? needed_s : 2 * given_s;
}

const MetricComparison *measurement_row(const Measurement *measurement, Metric metric) {
    for (size_t i = 0; i < measurement->row_count; i++)
        if (measurement->rows[i].metric == metric)
            return &measurement->rows[i];
    return NULL;
}

Verdict measurement_verdict(const Measurement *measurement) {
    Verdict verdict = VERDICT_SAME;
    /* An endurance or guard case that had too little time decides nothing, and is listed as not checked. */
    bool any = measurement->spec.endurance || measurement->spec.is_guard;
    for (const MetricComparison *row = measurement->rows; row < measurement->rows + measurement->row_count;
         row++)
        if (row->gated) {
            verdict = MAX(verdict, row->verdict);
            any = true;
        }
    return any && measurement->complete ? verdict : VERDICT_UNSURE;
}

Verdict run_verdict(const Run *run) {
    Verdict verdict = VERDICT_SAME;
    bool decides = false, skips = false, measures = false;
    for (const Measurement *each = run->measurements; each < run->measurements + run->measurement_count;
         each++) {
        /* A shard may have nothing but a guard case, and must not make the whole unsure by skipping it. */
        decides |= each->spec.is_guard;
        if (measurement_is_skipped(each)) {
            skips |= !each->spec.is_guard;
            continue;
        }
        measures |= !each->spec.endurance;
        verdict = MAX(verdict, measurement_verdict(each));
        for (size_t i = 0; i < each->row_count; i++)
            decides |= each->rows[i].gated;
    }
    return decides && (measures || !skips) ? verdict : MAX(verdict, VERDICT_UNSURE);
}

void run_add_unchecked_case(Run *run, const Case *spec, const char *reason) {
    strings_adopt(&run->unchecked, spec->feature
                                       ? xprintf("%s (%s), since %s", spec->feature, spec->name, reason)
                                       : xprintf("%s, since %s", spec->name, reason));
}

void run_skip_case(Run *run, Measurement *measurement, const char *who, const char *reason) {
    snprintf(measurement->lack, sizeof measurement->lack, "%.100s cannot serve it: %.280s", who, reason);
    run_add_unchecked_case(run, &measurement->spec, measurement->lack);
}

bool run_has_skipped_case(const Run *run) {
    for (size_t i = 0; i < run->measurement_count; i++)
        if (measurement_is_skipped(&run->measurements[i]))
            return true;
    return false;
}

bool run_has_results(const Run *run) {
    for (size_t i = 0; i < run->measurement_count; i++)
        if (run->measurements[i].complete)
            return true;
    return false;
}

static void target_info_release(TargetInfo *info) {
    char *texts[] = {info->label,      info->name,   info->build,   info->start,   info->model,
                     info->model_hash, info->engine, info->version, info->log_path};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        free(texts[i]);
    cJSON_Delete(info->params);
    cJSON_Delete(info->settings);
    revision_release(&info->revision);
}

static void result_release(Result *result) {
    for (size_t i = 0; i < result->sample_count; i++)
        sample_release(&result->samples[i]);
    free(result->samples);
    free(result->window_summary);
}

void run_drop_measurements(Run *run, size_t first) {
    for (size_t i = first; i < run->measurement_count; i++)
        for (size_t side = 0; side < run->measurements[i].result_count; side++)
            result_release(&run->measurements[i].results[side]);
    run->measurement_count = first;
}

void run_release(Run *run) {
    for (size_t i = 0; i < run->target_count; i++)
        target_info_release(&run->targets[i]);
    run_drop_measurements(run, 0);
    findings_release(&run->findings);
    paired_profile_release(&run->profile);
    strings_release(&run->unchecked);
    timeline_release(&run->timeline);
    free(run->targets);
    free(run->measurements);
    free(run->suite);
    free(run->suite_text);
    *run = (Run){0};
}
