/* The figures of each request in a case whose samples have several, such as the turns of a conversation. */
#pragma once

#include "results/record/run.h"

/* Medians over the counted samples that ran whole. NaN where there is none. */
typedef struct {
    const char *name; /* points into the result */
    double prompt_tokens, ttft_ms, cached_pct;
    bool cache_is_reported; /* by the target; otherwise `cached_pct` is estimated from times */
} StepFigures;

/* The number of requests in each of the result's samples, or 0 if a sample is one request or a round. */
size_t steps_count(const Result *result);
StepFigures steps_figures(const Result *result, size_t step);
