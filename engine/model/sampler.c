#include "engine/model/sampler.h"

#include <math.h>

#include "common/base/alloc.h"

void sampler_init(Sampler *sampler, size_t vocab) {
    *sampler = (Sampler){.vocab = vocab,
                         .candidates = xcalloc(vocab, sizeof(Candidate)),
                         .penalised = xcalloc(vocab, sizeof(bool))};
}

void sampler_start(Sampler *sampler, const Sampling *settings, uint64_t seed) {
    sampler->settings = *settings;
    sampler->rng = rng_stream(seed, 0);
}

void sampler_release(Sampler *sampler) {
    free(sampler->candidates);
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

static size_t largest_at(const float *logits, size_t count) {
    size_t best = 0;
    float largest = logits[0];
    for (size_t i = 1; i < count; i++)
        if (__builtin_expect(logits[i] > largest, 0)) {
            largest = logits[i];
            best = i;
        }
    return best;
}

/* The order in which candidates are sorted: the likeliest first, and the lower id among equals. */
static bool sorts_before(Candidate a, Candidate b) {
    return (a.weight > b.weight) | ((a.weight == b.weight) & (a.id < b.id));
}

/* Moves what sorts before the middle candidate to the front, followed by that candidate, whose place is
 * returned. */
static size_t partition(Candidate *items, size_t low, size_t high) {
    size_t middle = low + (high - low) / 2, split = low;
    Candidate pivot = items[middle];
    items[middle] = items[high - 1];
    for (size_t i = low; i < high - 1; i++) {
        /* Always swapping costs less than a branch that cannot be predicted. */
        Candidate item = items[i];
        items[i] = items[split];
        items[split] = item;
        split += sorts_before(item, pivot);
    }
    items[high - 1] = items[split];
    items[split] = pivot;
    return split;
}

static double total_weight(const Candidate *items, size_t count) {
    double total = 0;
    for (size_t i = 0; i < count; i++)
        total += items[i].weight;
    return total;
}

/* Brings the fewest best candidates that reach `goal` to the front, and returns how many they are. The
 * goal is their total weight or their number. This is a quicksort that follows only the side with the cut. */
static size_t keep_best(Candidate *items, size_t count, double goal, bool by_weight) {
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

static size_t drop_below(Candidate *items, size_t count, double least) {
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        items[kept] = items[i];
        kept += items[i].weight >= least;
    }
    return kept;
}

int32_t sampler_pick(Sampler *sampler, float *logits, const int32_t *history, size_t history_count) {
    const Sampling *settings = &sampler->settings;
    if (settings->repeat_penalty != 1)
        penalise(sampler, logits, history, history_count);
    size_t count = sampler->vocab, best = largest_at(logits, count);
    if (settings->temperature < 1e-6 || !isfinite(logits[best]))
        return (int32_t)best;

    Candidate *items = sampler->candidates;
    for (size_t id = 0; id < count; id++)
        items[id] = (Candidate){logits[id] - logits[best], (int32_t)id};
    if (settings->top_k && (size_t)settings->top_k < count)
        count = keep_best(items, count, (double)settings->top_k, false);
    /* From here a weight is a probability, relative to the likeliest token's. */
    float sharpness = (float)(1 / settings->temperature);
    for (size_t i = 0; i < count; i++)
        items[i].weight = items[i].weight > -80 / sharpness ? expf(items[i].weight * sharpness) : 0;
    if (settings->top_p < 1) {
        double total = total_weight(items, count);
        /* Candidates this light could not fill the discarded share even all together. */
        count = drop_below(items, count, fmin((1 - settings->top_p) * total / (double)count, 1));
        count = keep_best(items, count, settings->top_p * total, true);
    }
    if (settings->min_p > 0)
        count = drop_below(items, count, settings->min_p);

    double left = rng_unit(&sampler->rng) * total_weight(items, count);
    for (size_t i = 0; i < count; i++)
        if ((left -= items[i].weight) < 0)
            return items[i].id;
    return (int32_t)best;
}
