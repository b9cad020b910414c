/* The sampler's steps. It never sorts the vocabulary: top-k and top-p use quickselect. */
#include "engine/sampling/sampler.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "common/util/alloc.h"

void sampler_init(Sampler *sampler, size_t n_vocab) {
    *sampler = (Sampler){.n_vocab = n_vocab,
                         .candidates = xcalloc(n_vocab, sizeof(TokenCandidate)),
                         .weights = xcalloc(round_up(n_vocab, 4), sizeof(float)),
                         .penalised = xcalloc(n_vocab, sizeof(bool))};
}

void sampler_start(Sampler *sampler, const Sampling *settings, uint64_t seed) {
    sampler->settings = *settings;
    sampler->rng = rng_stream(seed, 0);
}

void sampler_release(Sampler *sampler) {
    free(sampler->candidates);
    free(sampler->weights);
    free(sampler->penalised);
    *sampler = (Sampler){0};
}

/* A token is penalised once, however often it occurred. */
static void penalise(Sampler *sampler, float *logits, const int32_t *history, size_t count) {
    float penalty = (float)sampler->settings.repeat_penalty;
    size_t first = count - MIN(count, (size_t)sampler->settings.repeat_last_n);
    for (size_t i = first; i < count; i++) {
        float *logit = &logits[history[i]];
        if (!sampler->penalised[history[i]])
            *logit = *logit > 0 ? *logit / penalty : *logit * penalty;
        sampler->penalised[history[i]] = true;
    }
    for (size_t i = first; i < count; i++)
        sampler->penalised[history[i]] = false;
}

/* Every 64-bit CPU has vectors of four floats. */
typedef float Floats4 __attribute__((vector_size(16)));
typedef uint32_t Bits4 __attribute__((vector_size(16)));

/* Lanes past `count` read as minus infinity. */
static inline Floats4 load_four(const float *logits, size_t count, size_t at) {
    Floats4 four = {-INFINITY, -INFINITY, -INFINITY, -INFINITY};
    if (at + 4 <= count)
        memcpy(&four, logits + at, sizeof four);
    else
        memcpy(&four, logits + at, (count - at) * sizeof *logits);
    return four;
}

/* The scans below look for rare values. They test this many values at once with vectors, and skip most
 * chunks. */
enum { SCAN_CHUNK = 16 };

/* Whether the chunk at `first` may hold a value of at least `minimum`. A last, partial chunk always may. */
static inline bool may_reach(const float *values, size_t count, size_t first, float minimum) {
    if (first + SCAN_CHUNK > count)
        return true;
    Bits4 found = {0};
    for (size_t at = 0; at < SCAN_CHUNK; at += 4)
        found |= (Bits4)(load_four(values + first, SCAN_CHUNK, at) >= minimum);
    uint64_t halves[2];
    memcpy(halves, &found, sizeof halves);
    return halves[0] | halves[1];
}

static size_t argmax(const float *logits, size_t count) {
    size_t best = 0;
    for (size_t first = 0; first < count; first += SCAN_CHUNK)
        if (may_reach(logits, count, first, logits[best]))
            for (size_t i = first; i < MIN(first + SCAN_CHUNK, count); i++)
                best = logits[i] > logits[best] ? i : best;
    return best;
}

/* Computes 2^x for x <= 0, accurate to 4e-6. The result is zero for x <= -115 and for NaN. */
static inline Floats4 powers_of_two(Floats4 x) {
    const float rounder = 0x1.8p23F, ln2 = (float)M_LN2;
    Floats4 shifted = x + rounder, r = (x - (shifted - rounder)) * ln2;
    Floats4 series = 1 + r * (1 + r * (1.0F / 2 + r * (1.0F / 6 + r * (1.0F / 24 + r * (1.0F / 120)))));

    return (Floats4)(((Bits4)series + ((Bits4)shifted << 23)) & (Bits4)(x > -115));
}

/* Sets each token's weight to its probability divided by the likeliest token's, and returns the sum of the
 * weights. */
static double softmax_weights(const float *logits, size_t count, float largest, double temperature,
                              float *weights) {
    /* This many weights are summed as floats before the sum is added to a double. */
    enum { RUN = 256 };
    float log2_scale = (float)(M_LOG2E / temperature);
    double total = 0;
    for (size_t first = 0; first < count; first += RUN) {
        Floats4 sums = {0};
        for (size_t at = first; at < MIN(first + RUN, count); at += 4) {
            Floats4 four = powers_of_two((load_four(logits, count, at) - largest) * log2_scale);
            memcpy(weights + at, &four, sizeof four);
            sums += four;
        }
        total += (double)sums[0] + sums[1] + sums[2] + sums[3];
    }
    return total;
}

/* The order in which candidates are sorted: the likeliest first, and the lower id among equals. */
static bool sorts_before(TokenCandidate a, TokenCandidate b) {
    return (a.weight > b.weight) | ((a.weight == b.weight) & (a.id < b.id));
}

/* Quickselect's partition step, with the middle candidate as the pivot. Moves the candidates that sort before
 * the pivot to the front, puts the pivot after them, and returns the pivot's index. */
static size_t partition(TokenCandidate *items, size_t low, size_t high) {
    size_t middle = low + (high - low) / 2, split = low;
    TokenCandidate pivot = items[middle];
    items[middle] = items[high - 1];
    for (size_t i = low; i < high - 1; i++) {
        /* Swapping every time is faster than a branch that cannot be predicted. */
        TokenCandidate item = items[i];
        items[i] = items[split];
        items[split] = item;
        split += sorts_before(item, pivot);
    }
    items[high - 1] = items[split];
    items[split] = pivot;
    return split;
}

static double total_weight(const TokenCandidate *items, size_t count) {
    /* Two independent sums hide the latency of the additions. */
    double even = 0, odd = count % 2 ? items[count - 1].weight : 0;
    for (size_t i = 0; i + 1 < count; i += 2) {
        even += items[i].weight;
        odd += items[i + 1].weight;
    }
    return even + odd;
}

/* Moves the smallest set of best candidates that reaches `goal` to the front, and returns its size. The goal
 * is a total weight if `by_weight` is set, and otherwise a number of candidates. This is a quickselect. */
static size_t keep_best(TokenCandidate *items, size_t count, double goal, bool by_weight) {
    size_t low = 0, high = count;
    while (low < high) {
        size_t split = partition(items, low, high);
        double before = by_weight ? total_weight(items + low, split - low) : (double)(split - low);
        if (split > low && before >= goal) {
            high = split;
            continue;
        }
        goal -= before + (by_weight ? items[split].weight : 1);
        low = split + 1;
        if (goal <= 0)
            break;
    }
    return low;
}

/* Lists the tokens whose weight is at least `minimum`, and returns their number. To avoid a branch, every
 * token of a chunk is written, and only those that qualify are counted. */
static size_t list_at_least(const float *weights, size_t count, float minimum, TokenCandidate *items) {
    size_t kept = 0;
    for (size_t first = 0; first < count; first += SCAN_CHUNK)
        if (may_reach(weights, count, first, minimum))
            for (size_t id = first; id < MIN(first + SCAN_CHUNK, count); id++) {
                items[kept] = (TokenCandidate){weights[id], (int32_t)id};
                kept += weights[id] >= minimum;
            }
    return kept;
}

/* Lists a superset of the tokens that top-p keeps. Usually a few hundred tokens hold that much probability,
 * so a high cutoff is tried first. */
static size_t list_nucleus(const float *weights, size_t count, double top_p, double total,
                           TokenCandidate *items) {
    const double usual_cutoff = 1e-4;
    size_t kept = top_p < 1 ? list_at_least(weights, count, (float)(usual_cutoff * total), items) : 0;
    if (kept && total_weight(items, kept) >= top_p * total)
        return kept;
    /* All tokens below this cutoff together weigh less than the 1 - top_p that is discarded, so none of them
     * is needed. */
    return list_at_least(weights, count, (float)fmin((1 - top_p) * total / (double)count, 1), items);
}

static size_t drop_below(TokenCandidate *items, size_t count, double minimum) {
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        items[kept] = items[i];
        kept += items[i].weight >= minimum;
    }
    return kept;
}

bool sampler_is_greedy(const Sampler *sampler) {
    return sampler->settings.temperature < 1e-6;
}

int32_t sampler_pick(Sampler *sampler, float *logits, const int32_t *history, size_t history_count) {
    const Sampling *settings = &sampler->settings;
    if (settings->repeat_penalty != 1)
        penalise(sampler, logits, history, history_count);
    size_t count = sampler->n_vocab, best = argmax(logits, count);
    if (sampler_is_greedy(sampler) || !isfinite(logits[best]))
        return (int32_t)best;

    TokenCandidate *items = sampler->candidates;
    double total = softmax_weights(logits, count, logits[best], settings->temperature, sampler->weights);
    if (settings->top_k && (size_t)settings->top_k < count) {
        count = keep_best(items, list_at_least(sampler->weights, count, FLT_MIN, items),
                          (double)settings->top_k, false);
        total = total_weight(items, count);
    } else {
        count = list_nucleus(sampler->weights, count, settings->top_p, total, items);
    }
    if (settings->top_p < 1)
        count = keep_best(items, count, settings->top_p * total, true);
    if (settings->min_p > 0)
        count = drop_below(items, count, settings->min_p);

    double left = rng_unit(&sampler->rng) * total_weight(items, count);
    for (size_t i = 0; i < count; i++) {
        left -= items[i].weight;
        if (left < 0)
            return items[i].id;
    }
    return (int32_t)best;
}
