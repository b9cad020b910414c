/* The log probabilities of the likeliest next tokens, from the logits as they are before sampling changes
 * them. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { MOST_LOGPROBS = 20 };

typedef struct {
    int32_t ids[MOST_LOGPROBS]; /* the likeliest first */
    double values[MOST_LOGPROBS];
    size_t count;
    double log_total; /* any token's log probability is its logit minus this */
} Logprobs;

/* Returns the `count` likeliest tokens; `count` is at most MOST_LOGPROBS. Allocates nothing. */
Logprobs logprobs_of(const float *logits, size_t n_vocab, size_t count);
