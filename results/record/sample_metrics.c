/* The metrics of a sample. */
#include <math.h>

#include "common/util/alloc.h"
#include "results/record/sample.h"

static MetricValue present(double value) {
    return (MetricValue){value, NULL};
}

static MetricValue absent(const char *reason) {
    return (MetricValue){NAN, reason};
}

/* Values with weights, to take a percentile of. Zeroed, it is empty. */
typedef struct {
    struct Weighted {
        double value;
        size_t weight;
    } * items;
    size_t count, weight;
} Tally;

static void tally_add(Tally *tally, double value, size_t weight) {
    *PUSH(tally->items, tally->count) = (struct Weighted){value, weight};
    tally->weight += weight;
}

static int by_value(const void *a, const void *b) {
    double first = ((const struct Weighted *)a)->value, second = ((const struct Weighted *)b)->value;
    return (first > second) - (first < second);
}

/* By nearest rank, or NaN if it is empty. Releases the tally. */
static double tally_percentile(Tally *tally, Metric metric) {
    double share = metric == METRIC_TTFT_P90_MS                                  ? 0.9
                   : metric == METRIC_TTFT_P99_MS || metric == METRIC_ITL_P99_MS ? 0.99
                                                                                 : 0.5;
    if (!tally->count)
        return NAN;
    qsort(tally->items, tally->count, sizeof *tally->items, by_value);
    size_t at = 0;
    for (size_t seen = tally->items[0].weight; (double)seen < share * (double)tally->weight;)
        seen += tally->items[++at].weight;
    double value = tally->items[at].value;
    free(tally->items);
    return value;
}

/* For the median, tokens that came together share their gap equally. For the tail, the first of them gets all
 * of it: a freeze that a burst makes up for is still a freeze to the reader. */
static void tally_gaps(Tally *tally, const Sample *sample, Metric metric) {
    for (const Arrival *each = sample->arrivals + 1; each < sample->arrivals + sample->arrival_count;
         each++) {
        double gap_ms = ns_to_ms(each->at_ns - each[-1].at_ns);
        if (metric == METRIC_ITL_P50_MS)
            tally_add(tally, gap_ms / (double)each->tokens, each->tokens);
        else
            tally_add(tally, gap_ms, 1);
    }
}

static int64_t first_ns(const Sample *sample) {
    return sample->arrivals[0].at_ns;
}

static int64_t last_ns(const Sample *sample) {
    return sample->arrivals[sample->arrival_count - 1].at_ns;
}

static size_t later_tokens(const Sample *sample) {
    return sample->tokens - sample->arrivals[0].tokens;
}

/* An answer that was held back and then written line by line can take several reads. It shows as gaps too
 * short for a model, in a span that is small beside the wait before it. */
static bool came_in_one_burst(const Sample *sample) {
    const int64_t shortest_real_gap_ns = 100000;
    int64_t span_ns = last_ns(sample) - first_ns(sample);
    return sample->arrival_count < 2 || (span_ns < shortest_real_gap_ns * (int64_t)later_tokens(sample) &&
                                         span_ns < first_ns(sample) / 10);
}

/* Why one request cannot give one of its timings, or NULL. */
static const char *request_lacks(const Sample *sample, Metric metric) {
    bool rate = metric == METRIC_PROMPT_TPS || metric == METRIC_GEN_TPS;
    if ((sample->flags & SAMPLE_UNSTREAMED) && metric != METRIC_E2E_MS)
        return "the reply was not streamed";
    if ((sample->flags & SAMPLE_OWN_TIMES) && !rate)
        return "the target reports only its own rates";
    if (metric == METRIC_GEN_TPS || (GAP_PERCENTILES & METRIC_BIT(metric))) {
        if (sample->tokens < 2)
            return "only one token came";
        return came_in_one_burst(sample) && !(sample->flags & SAMPLE_OWN_TIMES)
                   ? "the tokens came in one burst"
                   : NULL;
    }
    if (sample->flags & SAMPLE_CACHE_HIT)
        return "the prompt came from the server's cache";
    if (sample->flags & SAMPLE_CONTEXT_TIMED)
        return "the server did not report that it had kept the context";
    if (metric == METRIC_PROMPT_TPS && sample->prompt_tokens <= sample->cached_tokens)
        return "the target did not count the prompt's tokens";
    return (metric == METRIC_E2E_MS ? last_ns(sample) : first_ns(sample)) > 0
               ? NULL
               : "the first token came together with the start of the clock";
}

/* Adds what one request says of a timing. Returns why it says nothing, or NULL. */
static const char *tally_request(Tally *tally, const Sample *sample, Metric metric) {
    const char *lacks = request_lacks(sample, metric);
    if (lacks)
        return lacks;
    if (GAP_PERCENTILES & METRIC_BIT(metric))
        tally_gaps(tally, sample, metric);
    else if (metric == METRIC_GEN_TPS)
        tally_add(tally, (double)later_tokens(sample) / ns_to_s(last_ns(sample) - first_ns(sample)), 1);
    else if (metric == METRIC_PROMPT_TPS)
        tally_add(tally, (double)(sample->prompt_tokens - sample->cached_tokens) / ns_to_s(first_ns(sample)),
                  1);
    else
        tally_add(tally, ns_to_ms(metric == METRIC_E2E_MS ? last_ns(sample) : first_ns(sample)), 1);
    return NULL;
}

static MetricValue process_metric(const Sample *sample, Metric metric) {
    if (metric == METRIC_RSS_MB)
        return sample->rss_bytes > 0 ? present((double)sample->rss_bytes / 1e6)
                                     : absent("the target's memory cannot be read");
    if (metric == METRIC_CPU_UTIL_PCT)
        return sample->cpu_ns > 0 && sample->cpu_window_ns > 0
                   ? present(100 * (double)sample->cpu_ns / (double)sample->cpu_window_ns)
                   : absent("no CPU time was recorded for the target");
    if (metric == METRIC_FIRST_REQUEST_MS)
        return sample->first_request_ns > 0 ? present(ns_to_ms(sample->first_request_ns))
                                            : absent("tokpace did not see the target's first request");
    if (sample->load_ns < 0)
        return absent("tokpace was suspended while the target loaded");
    return sample->load_ns > 0 ? present(ns_to_ms(sample->load_ns))
                               : absent("tokpace did not see the target load");
}

static MetricValue gpu_metric(const WindowSummary *window_summary, Metric metric) {
    if (!window_summary)
        return absent("no window was taken");
    MetricValue reading = window_summary->values[PART_WHOLE][metric == METRIC_GPU_UTIL_PCT ? CHANNEL_GPU_UTIL
                                                             : metric == METRIC_VRAM_MB    ? CHANNEL_VRAM
                                                                                        : CHANNEL_GPU_POWER];
    if (metric != METRIC_TOKENS_PER_JOULE || reading.absent)
        return reading;
    if (!window_summary->tokens || reading.value <= 0)
        return absent("the energy of its tokens cannot be told from the rest");
    return present((double)window_summary->tokens /
                   (reading.value * ns_to_s(window_summary->to_ns - window_summary->from_ns)));
}

/* Without a stream, the two goals together limit the whole time. */
static bool meets_goal(const Attempt *attempt, const Load *load) {
    const Sample *sample = &attempt->sample;
    if (attempt->failure)
        return false;
    if (sample->flags & SAMPLE_UNSTREAMED)
        return ns_to_s(last_ns(sample)) <=
               load->goal_ttft_s + load->goal_gap_s * (double)(sample->tokens - 1);
    return ns_to_s(first_ns(sample)) <= load->goal_ttft_s &&
           ns_to_s(last_ns(sample) - first_ns(sample)) <= load->goal_gap_s * (double)later_tokens(sample);
}

MetricValue rounds_metric(const Sample *samples, size_t count, const Case *spec, Metric metric) {
    Tally tally = {0};
    const char *lacks = "every request failed";
    size_t attempts = 0, successes = 0, lacking = 0, within = 0;
    for (const Sample *sample = samples; sample < samples + count; sample++)
        for (size_t i = 0; !sample->warmup && i < sample->round->count; i++) {
            const Attempt *attempt = &sample->round->attempts[i];
            const char *why = attempt->failure || (REQUEST_SHARES & METRIC_BIT(metric))
                                  ? NULL
                                  : tally_request(&tally, &attempt->sample, metric);
            attempts++;
            successes += !attempt->failure;
            within += meets_goal(attempt, &spec->load);
            lacking += why != NULL;
            lacks = why ? why : lacks;
        }
    double value = tally_percentile(&tally, metric);
    if (!attempts)
        return absent("no request was measured");
    if (REQUEST_SHARES & METRIC_BIT(metric))
        return present(100 * (double)(metric == METRIC_FAILED_PCT ? attempts - successes : within) /
                       (double)attempts);
    return isnan(value) || 2 * lacking > successes ? absent(lacks) : present(value);
}

MetricValue sample_metric(const Sample *sample, const Case *spec, Metric metric) {
    if (case_lacks(spec, metric))
        return absent(case_lacks(spec, metric));
    if ((ENDURANCE_METRICS | OUTPUT_METRICS) & METRIC_BIT(metric))
        return absent("it takes many requests");
    if (PROCESS_METRICS & METRIC_BIT(metric))
        return process_metric(sample, metric);
    if (GPU_METRICS & METRIC_BIT(metric))
        return gpu_metric(sample->window_summary, metric);
    if (metric == METRIC_TOTAL_TPS)
        return sample->tokens ? present((double)sample->tokens / ns_to_s(last_ns(sample)))
                              : absent("every request failed");
    if (sample->round)
        return rounds_metric(&(Sample){.round = sample->round}, 1, spec, metric);
    Tally tally = {0};
    const char *lacks = tally_request(&tally, sample, metric);
    return (MetricValue){tally_percentile(&tally, metric), lacks};
}

double sample_cost(const Sample *sample, const Case *spec, Metric metric) {
    double value = sample_metric(sample, spec, metric).value;
    /* A side that has left the GPU must count as far worse, and not drop out as infinite or zero. */
    if ((metric == METRIC_GPU_UTIL_PCT || metric == METRIC_VRAM_MB) && value < 1)
        value = 1;
    return metric_cost(metric, value, (double)spec->prompt_tokens);
}
