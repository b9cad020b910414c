#include "results/stats/summary/steps.h"

#include <math.h>

#include "results/record/workload_metrics.h"

static bool is_counted(const Sample *sample) {
    return !sample->warmup && !sample->sliced && sample->earlier_count;
}

size_t steps_count(const Result *result) {
    for (size_t i = 0; i < result->sample_count; i++)
        if (is_counted(&result->samples[i]))
            return result->samples[i].earlier_count + 1;
    return 0;
}

static void add_if_known(Tally *tally, double value) {
    if (!isnan(value))
        tally_add(tally, value, 1);
}

static double take_median(Tally *tally) {
    double median = tally_quantile(tally, 0.5);
    tally_release(tally);
    return median;
}

StepFigures steps_figures(const Result *result, size_t step) {
    StepFigures figures = {.name = "", .cache_is_reported = true};
    Tally lengths = {0}, waits = {0}, cached = {0};
    for (const Sample *sample = result->samples; sample < result->samples + result->sample_count; sample++) {
        if (!is_counted(sample))
            continue;
        const Sample *request = sample_request(sample, step);
        figures.name = request->step;
        figures.cache_is_reported &= request->reports_cache;
        add_if_known(&lengths, request->prompt_tokens ? (double)request->prompt_tokens : NAN);
        add_if_known(&waits, request->flags & SAMPLE_UNSTREAMED ? NAN : ns_to_ms(request->arrivals->at_ns));
        add_if_known(&cached, request_cached_pct(request, sample->earlier));
    }
    figures.prompt_tokens = take_median(&lengths);
    figures.ttft_ms = take_median(&waits);
    figures.cached_pct = take_median(&cached);
    return figures;
}
