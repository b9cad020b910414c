#include "engine/sampling/sampler.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "common/util/alloc.h"

void sampler_init(Sampler *sampler, size_t vocab) {
    *sampler = (Sampler){.vocab = vocab,
                         .candidates = xcalloc(vocab, sizeof(Candidate)),
                         .weights = xcalloc(round_up(vocab, 4), sizeof(float)),
                         .penalised = xcalloc(vocab, sizeof(bool))};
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

/* Four floats are one vector on every 64-bit CPU. */
typedef float Four __attribute__((vector_size(16)));
typedef uint32_t Bits __attribute__((vector_size(16)));

/* Lanes past `count` read as the lowest logit. */
static inline Four load_four(const float *logits, size_t count, size_t at) {
    Four four = {-INFINITY, -INFINITY, -INFINITY, -INFINITY};
    if (at + 4 <= count)
        memcpy(&four, logits + at, sizeof four);
    else
        memcpy(&four, logits + at, (count - at) * sizeof *logits);
    return four;
}

/* Few stretches hold what is looked for, and the others are passed over in vectors. */
enum { STRETCH = 16 };

/* True for a last, short stretch too. */
static inline bool may_reach(const float *values, size_t count, size_t first, float least) {
    if (first + STRETCH > count)
        return true;
    Bits found = {0};
    for (size_t at = 0; at < STRETCH; at += 4)
        found |= (Bits)(load_four(values + first, STRETCH, at) >= least);
    uint64_t halves[2];
    memcpy(halves, &found, sizeof halves);
    return halves[0] | halves[1];
}

static size_t largest_at(const float *logits, size_t count) {
    size_t best = 0;
    for (size_t first = 0; first < count; first += STRETCH)
        if (may_reach(logits, count, first, logits[best]))
            for (size_t i = first; i < MIN(first + STRETCH, count); i++)
                best = logits[i] > logits[best] ? i : best;
    return best;
}

/* 2 to a power that is not positive, within 4e-6; zero far down, and for NaN. */
static inline Four powers_of_two(Four x) {
    const float rounder = 0x1.8p23F, ln2 = (float)M_LN2;
    Four shifted = x + rounder, r = (x - (shifted - rounder)) * ln2;
    Four series = 1 + r * (1 + r * (1.0F / 2 + r * (1.0F / 6 + r * (1.0F / 24 + r * (1.0F / 120)))));

    return (Four)(((Bits)series + ((Bits)shifted << 23)) & (Bits)(x > -115));
}

/* Makes each weight a probability, relative to the likeliest token's, and returns their sum. */
static double weigh(const float *logits, size_t count, float largest, double temperature, float *weights) {
    enum { RUN = 256 }; /* that is summed in floats */
    float sharpness = (float)(M_LOG2E / temperature);
    double total = 0;
    for (size_t first = 0; first < count; first += RUN) {
        Four sums = {0};
        for (size_t at = first; at < MIN(first + RUN, count); at += 4) {
            Four four = powers_of_two((load_four(logits, count, at) - largest) * sharpness);
            memcpy(weights + at, &four, sizeof four);
            sums += four;
        }
        total += (double)sums[0] + sums[1] + sums[2] + sums[3];
    }
    return total;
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
    /* Two sums, so that neither waits for the other. */
    double even = 0, odd = count % 2 ? items[count - 1].weight : 0;
    for (size_t i = 0; i + 1 < count; i += 2) {
        even += items[i].weight;
        odd += items[i + 1].weight;
    }
    return even + odd;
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

/* Lists the tokens that weigh at least `least`, and returns how many they are. */
static size_t list_heavy(const float *weights, size_t count, float least, Candidate *items) {
    size_t kept = 0;
    for (size_t first = 0; first < count; first += STRETCH)
        if (may_reach(weights, count, first, least))
            for (size_t id = first; id < MIN(first + STRETCH, count); id++) {
                items[kept] = (Candidate){weights[id], (int32_t)id};
                kept += weights[id] >= least;
            }
    return kept;
}

/* Lists at least the tokens that top-p keeps. After most text a few hundred hold that share. */
static size_t list_nucleus(const float *weights, size_t count, double top_p, double total, Candidate *items) {
    const double usual_share = 1e-4;
    size_t kept = top_p < 1 ? list_heavy(weights, count, (float)(usual_share * total), items) : 0;
    if (kept && total_weight(items, kept) >= top_p * total)
        return kept;
    /* Tokens this light could not fill the share that is discarded, even all together. */
    return list_heavy(weights, count, (float)fmin((1 - top_p) * total / (double)count, 1), items);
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
    double total = weigh(logits, count, logits[best], settings->temperature, sampler->weights);
    if (settings->top_k && (size_t)settings->top_k < count) {
        count = keep_best(items, list_heavy(sampler->weights, count, FLT_MIN, items), (double)settings->top_k,
                          false);
        total = total_weight(items, count);
    } else {
        count = list_nucleus(sampler->weights, count, settings->top_p, total, items);
    }
    if (settings->top_p < 1)
        count = keep_best(items, count, settings->top_p * total, true);
    if (settings->min_p > 0)
        count = drop_below(items, count, settings->min_p);

    double left = rng_unit(&sampler->rng) * total_weight(items, count);
    for (size_t i = 0; i < count; i++)
        if ((left -= items[i].weight) < 0)
            return items[i].id;
    return (int32_t)best;
}
