/* Computes a metric from samples, by the functions and traits in the metric's row. */
#include <math.h>

#include "common/util/alloc.h"
#include "results/record/sample.h"
#include "results/record/weighted_quantile.h"

static MetricValue absent(const char *reason) {
    return (MetricValue){NAN, reason};
}

/* A server may hold an answer back and then write it line by line, which takes several reads. That shows as
 * gaps too short for any model, all within a time that is small beside the wait before them. */
static bool came_in_one_burst(const Sample *request) {
    const int64_t shortest_real_gap_ns = 100000;
    if (request->arrival_count < 2)
        return true;
    int64_t wait_ns = request->arrivals[0].at_ns;
    int64_t burst_ns = request->arrivals[request->arrival_count - 1].at_ns - wait_ns;
    size_t later_tokens = request->tokens - request->arrivals[0].tokens;
    return burst_ns < shortest_real_gap_ns * (int64_t)later_tokens && burst_ns < wait_ns / 10;
}

/* Adds one request's values to the tally. Returns the reason why it has none, or NULL. */
static const char *tally_request(Tally *tally, const Sample *request, Metric metric) {
    bool has_own_times = request->flags & SAMPLE_OWN_TIMES;
    if ((request->flags & SAMPLE_UNSTREAMED) && !metric_has(metric, GIVEN_WITHOUT_STREAM))
        return "the reply was not streamed";
    if (has_own_times && !metric_has(metric, GIVEN_BY_OWN_RATES))
        return "the target reports only its own rates";
    if (metric_has(metric, NEEDS_TWO_TOKENS) && request->tokens < 2)
        return "only one token came";
    if (metric_has(metric, NEEDS_TWO_TOKENS) && !has_own_times && came_in_one_burst(request))
        return "the tokens came in one burst";
    return METRICS[metric].of_request(request, tally);
}

/* Also releases the tally. */
static double take_value(Tally *tally, Metric metric) {
    double quantile = METRICS[metric].quantile > 0 ? METRICS[metric].quantile : 0.5;
    double value = metric_has(metric, TAKES_MEAN) ? tally_mean(tally) : tally_quantile(tally, quantile);
    tally_release(tally);
    return value;
}

static MetricValue share_of_requests(const Sample *samples, size_t count, const Case *spec, Metric metric) {
    size_t attempts = 0, counted = 0;
    for (const Sample *sample = samples; sample < samples + count; sample++)
        for (size_t i = 0; !sample->warmup && i < sample->round->count; i++) {
            attempts++;
            if (METRICS[metric].counts(&sample->round->attempts[i], spec))
                counted++;
        }
    if (!attempts)
        return absent("no request was measured");
    return (MetricValue){100 * (double)counted / (double)attempts, NULL};
}

/* A round lasts until its last token, or until its last request was due if that one failed. */
static MetricValue requests_per_second(const Sample *sample, const Case *spec, Metric metric) {
    const Round *round = sample->round;
    int64_t lasted_ns = sample->arrivals[sample->arrival_count - 1].at_ns;
    double counted = 0;
    for (const Attempt *attempt = round->attempts; attempt < round->attempts + round->count; attempt++) {
        lasted_ns = MAX(lasted_ns, attempt->due_ns);
        if (METRICS[metric].counts(attempt, spec))
            counted++;
    }
    return (MetricValue){counted > 0 ? counted / ns_to_s(lasted_ns) : 0, NULL};
}

/* The metric is absent if most of the successful requests lack it, since the rest would not represent them.
 */
static MetricValue quantile_of_requests(const Sample *samples, size_t count, Metric metric) {
    Tally tally = {0};
    const char *reason = "every request failed";
    size_t attempts = 0, successes = 0, lacking = 0;
    for (const Sample *sample = samples; sample < samples + count; sample++)
        for (size_t i = 0; !sample->warmup && i < sample->round->count; i++) {
            const Attempt *attempt = &sample->round->attempts[i];
            attempts++;
            if (attempt->failure)
                continue;
            successes++;
            const char *lacks = tally_request(&tally, &attempt->sample, metric);
            if (lacks) {
                lacking++;
                reason = lacks;
            }
        }
    double value = take_value(&tally, metric);
    if (!attempts)
        return absent("no request was measured");
    return isnan(value) || 2 * lacking > successes ? absent(reason) : (MetricValue){value, NULL};
}

MetricValue rounds_metric(const Sample *samples, size_t count, const Case *spec, Metric metric) {
    return METRICS[metric].counts ? share_of_requests(samples, count, spec, metric)
                                  : quantile_of_requests(samples, count, metric);
}

MetricValue sample_metric(const Sample *sample, const Case *spec, Metric metric) {
    const MetricInfo *info = &METRICS[metric];
    const char *lacks = case_lacks(spec, metric);
    if (lacks)
        return absent(lacks);
    if (info->scope == SCOPE_ENDURANCE || info->scope == SCOPE_REPLIES)
        return absent("it takes many requests");
    if (info->scope == SCOPE_GPU && !sample->window_summary)
        return absent("no window was taken");
    if (info->of_sample)
        return info->of_sample(sample);
    if (sample->round && info->counts && !metric_has(metric, POOLS_ROUNDS))
        return requests_per_second(sample, spec, metric);
    if (sample->round && !metric_has(metric, SUMS_ROUND))
        return rounds_metric(&(Sample){.round = sample->round}, 1, spec, metric);
    if (!info->of_request)
        return absent("the sample is no round of requests");
    Tally tally = {0};
    lacks = tally_request(&tally, sample, metric);
    return (MetricValue){take_value(&tally, metric), lacks};
}

double sample_cost(const Sample *sample, const Case *spec, Metric metric) {
    double value = sample_metric(sample, spec, metric).value;
    if (value < METRICS[metric].least_compared)
        value = METRICS[metric].least_compared;
    return metric_cost(metric, value, (double)spec->prompt_tokens);
}
