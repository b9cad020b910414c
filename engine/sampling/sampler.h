/* Chooses the next token from the logits. The steps run in the order that transformers uses: repeat penalty,
 * temperature, top-k, top-p, min-p, and then the random draw. Each step takes time in proportion to the
 * vocabulary, and none allocates. */
#pragma once

#include "common/sampling/sampling.h"
#include "common/util/rng.h"

typedef struct {
    float weight;
    int32_t id;
} TokenCandidate;

typedef struct {
    size_t n_vocab;
    float *weights;
    TokenCandidate *candidates;
    bool *penalised;
    Sampling settings;
    Rng rng;
} Sampler;

void sampler_init(Sampler *sampler, size_t n_vocab);
/* Begins a generation. The same settings, seed and logits give the same tokens. */
void sampler_start(Sampler *sampler, const Sampling *settings, uint64_t seed);
bool sampler_is_greedy(const Sampler *sampler);
/* `history` is the sequence so far. The penalty is applied to `logits` in place. */
int32_t sampler_pick(Sampler *sampler, float *logits, const int32_t *history, size_t history_count);
void sampler_release(Sampler *sampler);
