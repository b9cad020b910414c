/* Tells from a sample of `swap` whether the server had to load a model again. Each request that returns to a
 * model is set against one that came straight after another request to that model. */
#pragma once

#include "results/record/sample.h"
#include "results/record/weighted_quantile.h"

/* The order of a sample's requests. swap@pause has only the first two, and then the last. */
enum { SWAP_START, SWAP_AGAIN, SWAP_OTHER, SWAP_OTHER_AGAIN };

typedef struct {
    size_t returns; /* the requests that came back to a model */
    size_t count;   /* those of them that found it unloaded */
    size_t proven;  /* those of them for which the server said so; the rest are told by their times */
    double cost_ms; /* what they added to the first tokens together; NaN if that cannot be told */
} Reloads;

/* Adds what the sample shows to `reloads`, which starts zeroed. */
void reloads_add(Reloads *reloads, const Sample *sample);

/* For a metric's `of_request`. */
const char *reload_count(const Sample *sample, Tally *tally);
const char *reload_time(const Sample *sample, Tally *tally);
