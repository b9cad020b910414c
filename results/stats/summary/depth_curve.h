/* Finds where a target's speed falls off a cliff as its context fills.
 *
 * Attention makes a token's time grow in a straight line with the depth. The curve breaks at a depth whose
 * time lies far above the line through the two depths before it, as when the KV cache spills out of the GPU.
 */
#pragma once

#include "results/record/run.h"

typedef struct {
    size_t depths;          /* how many of the `long` workload's depths gave the metric */
    size_t deepest;         /* in tokens, as the cases' names give it */
    size_t last_sound;      /* the depth before the break */
    size_t breaks_at;       /* 0 if the curve does not break */
    bool is_sure;           /* false if the intervals are too wide to prove the break */
    double value, expected; /* the metric at the break, and what the line gives there */
} DepthCurve;

enum { FEWEST_CURVE_DEPTHS = 2 };

/* `metric` is gen_tps or prompt_tps. */
DepthCurve depth_curve(const Run *run, size_t target_index, Metric metric);
