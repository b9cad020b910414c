#include "results/stats/summary/pairs.h"

#include <math.h>

#include "common/util/alloc.h"
#include "results/record/workload_metrics.h"

bool pairs_use(const Measurement *measurement, Metric metric, const Sample *sample) {
    if (sample->warmup)
        return false;
    if (METRICS[metric].scope == SCOPE_GPU)
        return sample->window_summary != NULL;
    if (metric_has(metric, SURVIVES_SLICING))
        return sample->sliced == (measurement->method.pairing == PAIRING_SLICED);
    return !(sample->sliced && METRICS[metric].scope == SCOPE_REQUEST);
}

/* If one side's text is only the beginning of the other's, the tokens in the shared part can only be
 * estimated. The sides are then taken to count differently only if the estimates differ by this factor. */
#define SMALLEST_RECOUNT 1.25
enum { FEWEST_RECOUNTED_TOKENS = 4 };

/* Whether the sides generated different amounts. A round's times are medians, which a few shorter answers
 * hardly move, so a round's mean length may differ by 10%. */
static bool lengths_differ(const Sample *base, const Sample *head, const Case *spec) {
    if (!base->round)
        return MIN(base->tokens, spec->tokens) != MIN(head->tokens, spec->tokens) &&
               !reply_texts_are_equal(&base->output, &head->output);
    double asked = (double)spec->tokens,
           ratio = fmin((double)base->tokens / (double)(base->round->count - base->round->failed), asked) /
                   fmin((double)head->tokens / (double)(head->round->count - head->round->failed), asked);
    return !(fabs(ratio - 1) <= 0.1);
}

/* How many tokens head counts for each of base's, judged by the text that they share. It is 1 if that
 * cannot be told. */
static double recount_of_request(const Sample *base, const Sample *head) {
    if (!base->arrival_count || !head->arrival_count)
        return 1;
    if (reply_texts_are_equal(&base->output, &head->output))
        return (double)head->tokens / (double)base->tokens;
    size_t shared = reply_texts_shared_prefix(&base->output, &head->output);
    double base_tokens = sample_tokens_for(base, shared), head_tokens = sample_tokens_for(head, shared),
           most = fmax(base_tokens, head_tokens);
    bool clear = most >= FEWEST_RECOUNTED_TOKENS && most >= SMALLEST_RECOUNT * fmin(base_tokens, head_tokens);
    return clear ? head_tokens / base_tokens : 1;
}

/* As recount_of_request, for a sample. Under load it is the median over the requests, as the round's times
 * are. */
static double recount_of(const Sample *base, const Sample *head) {
    if (!base->round)
        return recount_of_request(base, head);
    size_t count = MIN(base->round->count, head->round->count);
    double *factors = xcalloc(count, sizeof *factors);
    for (size_t i = 0; i < count; i++)
        factors[i] = recount_of_request(sample_request(base, i), sample_request(head, i));
    double factor = count ? quantile_of(factors, count, 0.5) : 1;
    free(factors);
    return factor;
}

/* Whether the pair belongs to a first start, which reads its files from disk while later starts find them in
 * memory. Such a pair is left out of a start's metrics, unless there was no later start. */
static bool is_cold(const Result *results, size_t index, Metric metric) {
    const Result *base = &results[BASE], *head = &results[HEAD];
    return METRICS[metric].scope == SCOPE_START &&
           base->samples[base->sample_count - 1].start != base->samples[index].start &&
           (!base->samples[index].start || !head->samples[index].start);
}

bool pairs_did_the_same_work(const Sample *base, const Sample *head, const Case *spec, Metric metric) {
    bool other_prompt =
        spec->has_prompt && prompt_lengths_differ(MIN(base->prompt_tokens, spec->prompt_tokens),
                                                  MIN(head->prompt_tokens, spec->prompt_tokens));
    /* A whole device's memory includes the driver's, so it cannot be compared with one process's. */
    if (metric == METRIC_VRAM_MB && base->window_summary && head->window_summary)
        return base->window_summary->own_vram == head->window_summary->own_vram;
    return !(metric == METRIC_TTFT_MS && other_prompt) &&
           !(metric == METRIC_E2E_MS && (other_prompt || lengths_differ(base, head, spec)));
}

static double log_cost(const Sample *sample, const Sample *partner, const Case *spec, Metric metric) {
    double cost = sample_cost(sample, spec, metric);
    return log(metric == METRIC_TASK_MS && !isnan(cost) ? sample_task_ms(sample, partner) : cost);
}

Pairs pairs_collect(const Measurement *measurement, Metric metric) {
    const Result *base = &measurement->results[BASE], *head = &measurement->results[HEAD];
    const Case *spec = &measurement->spec;
    size_t room = MIN(base->sample_count, head->sample_count), counted = 0, block = SIZE_MAX;
    Pairs pairs = {.costs = {xcalloc(room, sizeof(double)), xcalloc(room, sizeof(double))},
                   .ratios = xcalloc(room, sizeof(double)),
                   .ends = xcalloc(room, sizeof(size_t))};
    for (size_t i = 0; i < room; i++) {
        const Sample *a = &base->samples[i], *b = &head->samples[i];
        if (!pairs_use(measurement, metric, a) || is_cold(measurement->results, i, metric))
            continue;
        counted++;
        double base_cost = log_cost(a, b, spec, metric), head_cost = log_cost(b, a, spec, metric);
        if (!isfinite(head_cost - base_cost) || !pairs_did_the_same_work(a, b, spec, metric))
            continue;
        double recount = metric_has(metric, COST_IS_PER_TOKEN) ? recount_of(a, b) : 1;
        head_cost += log(recount);
        if (recount != 1)
            pairs.recounted++;
        pairs.costs[BASE][pairs.count] = base_cost;
        pairs.costs[HEAD][pairs.count] = head_cost;
        pairs.ratios[pairs.count++] = head_cost - base_cost;
        /* For a start's metrics, all the blocks of one start count as one, since they repeat its value. */
        size_t own = METRICS[metric].scope == SCOPE_START ? a->start : a->block;
        if (own != block)
            pairs.blocks++;
        pairs.ends[pairs.blocks - 1] = pairs.count;
        block = own;
    }
    if (2 * pairs.count < counted)
        pairs.count = pairs.blocks = 0;
    return pairs;
}

size_t pairs_block_start(const Pairs *pairs, size_t block) {
    return block ? pairs->ends[block - 1] : 0;
}

MeanEstimate pairs_block_mean(const Pairs *pairs, const double *values) {
    double *means = xcalloc(pairs->blocks, sizeof *means);
    for (size_t block = 0; block < pairs->blocks; block++) {
        size_t start = pairs_block_start(pairs, block);
        means[block] = estimate_mean(values + start, pairs->ends[block] - start).mean;
    }
    MeanEstimate estimate = estimate_mean(means, pairs->blocks);
    free(means);
    return estimate;
}

void pairs_release(Pairs *pairs) {
    free(pairs->costs[BASE]);
    free(pairs->costs[HEAD]);
    free(pairs->ratios);
    free(pairs->ends);
    *pairs = (Pairs){0};
}
