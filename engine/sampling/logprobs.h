/* The log probabilities of the likeliest next tokens, before any sampler has changed them. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { MOST_LOGPROBS = 20 };

typedef struct {
    int32_t ids[MOST_LOGPROBS]; /* the likeliest first */
    double values[MOST_LOGPROBS];
    size_t count;
} Logprobs;

/* `count` is at most MOST_LOGPROBS. It allocates nothing. */
Logprobs logprobs_of(const float *logits, size_t vocab, size_t count);
