#include "common/record/sample.h"

#include <math.h>

#include "common/base/alloc.h"

void sample_add_arrival(Sample *sample, int64_t at_ns, size_t tokens) {
    if (!sample->arrival_count || sample->arrivals[sample->arrival_count - 1].at_ns != at_ns)
        PUSH(sample->arrivals, sample->arrival_count)->at_ns = at_ns;
    sample->arrivals[sample->arrival_count - 1].tokens += tokens;
    sample->tokens += tokens;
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

static int by_time(const void *a, const void *b) {
    int64_t first = ((const Arrival *)a)->at_ns, second = ((const Arrival *)b)->at_ns;
    return (first > second) - (first < second);
}

/* The nearest-rank percentile. Tokens that came together share their gap equally. */
static double gap_percentile_ms(const Sample *sample, double share) {
    size_t count = sample->arrival_count - 1;
    Arrival *gaps = xcalloc(count, sizeof *gaps);
    for (size_t i = 0; i < count; i++) {
        const Arrival *arrival = &sample->arrivals[i + 1];
        gaps[i] = (Arrival){(arrival->at_ns - arrival[-1].at_ns) / (int64_t)arrival->tokens, arrival->tokens};
    }
    qsort(gaps, count, sizeof *gaps, by_time);
    size_t at = 0;
    for (size_t seen = gaps[0].tokens; (double)seen < share * (double)later_tokens(sample);)
        seen += gaps[++at].tokens;
    double gap_ms = ns_to_ms(gaps[at].at_ns);
    free(gaps);
    return gap_ms;
}

static Reading present(double value) {
    return (Reading){value, NULL};
}

static Reading absent(const char *reason) {
    return (Reading){NAN, reason};
}

static Reading streaming_metric(const Sample *sample, Metric metric) {
    if (sample->tokens < 2)
        return absent("only one token came");
    if (came_in_one_burst(sample))
        return absent("the tokens came in one burst");
    if (metric == METRIC_GEN_TPS)
        return present((double)later_tokens(sample) / ns_to_s(last_ns(sample) - first_ns(sample)));
    return present(gap_percentile_ms(sample, metric == METRIC_ITL_P50_MS ? 0.5 : 0.99));
}

Reading sample_metric(const Sample *sample, const Case *spec, Metric metric) {
    if (case_lacks(spec, metric))
        return absent(case_lacks(spec, metric));
    bool timed = first_ns(sample) > 0;
    static const char UNTIMED[] = "the first token came together with the start of the clock";
    switch (metric) {
    case METRIC_TTFT_MS:
        return timed ? present(ns_to_ms(first_ns(sample))) : absent(UNTIMED);
    case METRIC_PROMPT_TPS:
        if (!sample->prompt_tokens)
            return absent("the target did not count the prompt's tokens");
        return timed ? present((double)sample->prompt_tokens / ns_to_s(first_ns(sample))) : absent(UNTIMED);
    case METRIC_E2E_MS:
        return last_ns(sample) > 0 ? present(ns_to_ms(last_ns(sample))) : absent(UNTIMED);
    case METRIC_LOAD_MS:
        if (sample->load_ns < 0)
            return absent("tokpace was suspended while the target loaded");
        return sample->load_ns > 0 ? present(ns_to_ms(sample->load_ns))
                                   : absent("the target was not started by tokpace");
    case METRIC_RSS_MB:
        return sample->rss_bytes > 0 ? present((double)sample->rss_bytes / 1e6)
                                     : absent("the target's memory cannot be read");
    case METRIC_CPU_UTIL_PCT:
        return sample->cpu_ns > 0 && sample->cpu_window_ns > 0
                   ? present(100 * (double)sample->cpu_ns / (double)sample->cpu_window_ns)
                   : absent("no CPU time was recorded for the target");
    default:
        return streaming_metric(sample, metric);
    }
}

double sample_cost(const Sample *sample, const Case *spec, Metric metric) {
    double value = sample_metric(sample, spec, metric).value;
    if (METRICS[metric].direction != HIGHER_IS_BETTER)
        return value;
    return 1000 * (metric == METRIC_PROMPT_TPS ? (double)spec->prompt_tokens : 1) / value;
}

bool prompt_lengths_differ(size_t a, size_t b) {
    size_t longer = MAX(a, b), shorter = MIN(a, b);
    return shorter && longer - shorter > MAX(longer / 50, 1);
}

void sample_release(Sample *sample) {
    free(sample->arrivals);
    cJSON_Delete(sample->phases_ns);
    *sample = (Sample){0};
}
