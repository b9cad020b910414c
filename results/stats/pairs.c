#include "results/stats/pairs.h"

#include <math.h>

#include "common/base/alloc.h"

bool pairs_use(const Measurement *measurement, Metric metric, const Sample *sample) {
    if (sample->warmup)
        return false;
    if (GPU_METRICS & METRIC_BIT(metric))
        return sample->sensed != NULL;
    if (REQUEST_TIMINGS & METRIC_BIT(metric))
        return sample->sliced == (measurement->method.pairing == PAIRING_SLICED);
    return !(sample->sliced && (GAP_PERCENTILES & METRIC_BIT(metric)));
}

/* A round's times are medians, which a few shorter answers hardly move. */
static bool lengths_differ(const Sample *base, const Sample *head) {
    if (!base->round)
        return base->tokens != head->tokens;
    double ratio = (double)base->tokens / (double)(base->round->count - base->round->failed) /
                   ((double)head->tokens / (double)(head->round->count - head->round->failed));
    return !(fabs(ratio - 1) <= 0.1);
}

bool pairs_did_the_same_work(const Sample *base, const Sample *head, const Case *spec, Metric metric) {
    bool other_prompt = spec->has_prompt && prompt_lengths_differ(base->prompt_tokens, head->prompt_tokens);
    /* A whole device's memory includes the driver's. */
    if (metric == METRIC_VRAM_MB && base->sensed && head->sensed)
        return base->sensed->own_vram == head->sensed->own_vram;
    return !(metric == METRIC_TTFT_MS && other_prompt) &&
           !(metric == METRIC_E2E_MS && (other_prompt || lengths_differ(base, head)));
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
        if (!pairs_use(measurement, metric, a))
            continue;
        counted++;
        double base_cost = log(sample_cost(a, spec, metric)), head_cost = log(sample_cost(b, spec, metric));
        if (!isfinite(head_cost - base_cost) || !pairs_did_the_same_work(a, b, spec, metric))
            continue;
        pairs.costs[BASE][pairs.count] = base_cost;
        pairs.costs[HEAD][pairs.count] = head_cost;
        pairs.ratios[pairs.count++] = head_cost - base_cost;
        /* Blocks that share a start say nothing new about its loading. */
        size_t own = metric == METRIC_LOAD_MS || metric == METRIC_RSS_MB ? a->start : a->block;
        pairs.blocks += own != block;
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

Estimate pairs_block_mean(const Pairs *pairs, const double *values) {
    double *means = xcalloc(pairs->blocks, sizeof *means);
    for (size_t block = 0; block < pairs->blocks; block++) {
        size_t start = pairs_block_start(pairs, block);
        means[block] = estimate_mean(values + start, pairs->ends[block] - start).mean;
    }
    Estimate estimate = estimate_mean(means, pairs->blocks);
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
