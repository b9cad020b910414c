#include "results/record/run.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "common/os/entropy.h"
#include "common/util/alloc.h"
#include "common/util/rng.h"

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
    findings_add(&run->findings, &(Finding){code, text, (char *)remedy, .proven = true, .cost_pct = NAN});
}

bool row_could_be_large(const MetricComparison *row) {
    /* These rows count requests, and have no interval. */
    bool counts = (OUTPUT_METRICS | REQUEST_SHARES) & METRIC_BIT(row->metric);
    double largest_pct = counts ? row->slowdown.pct : row->slowdown.high;
    return row->gated && row->verdict == VERDICT_UNSURE &&
           (isnan(largest_pct) || largest_pct >= LARGE_SLOWDOWN_PCT);
}

const MetricComparison *measurement_row(const Measurement *measurement, Metric metric) {
    for (size_t i = 0; i < measurement->row_count; i++)
        if (measurement->rows[i].metric == metric)
            return &measurement->rows[i];
    return NULL;
}

Verdict measurement_verdict(const Measurement *measurement) {
    Verdict verdict = VERDICT_SAME;
    /* An endurance case that had too little time decides nothing, and is listed as not checked. */
    bool any = measurement->spec.endurance;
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
    bool any = false;
    for (const Measurement *each = run->measurements; each < run->measurements + run->measurement_count;
         each++) {
        verdict = MAX(verdict, measurement_verdict(each));
        for (size_t i = 0; i < each->row_count; i++)
            any |= each->rows[i].gated;
    }
    return any ? verdict : VERDICT_UNSURE;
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
    strings_release(&run->unchecked);
    timeline_release(&run->timeline);
    free(run->targets);
    free(run->measurements);
    free(run->suite);
    free(run->suite_text);
    *run = (Run){0};
}
