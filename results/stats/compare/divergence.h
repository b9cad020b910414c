/* How far head's probabilities for the next token lie from base's, where both have read the same text. */
#pragma once

#include "results/record/run.h"

/* The Kullback-Leibler divergence of `head` from `base`, in nats, as a mean over the tokens up to the first
 * that differs. Both are a sample's `logprobs`. Only the likeliest tokens are known, and the rest count as
 * one, so the true divergence is no smaller. NaN if either has none. */
double divergence_of(const cJSON *base, const cJSON *head);
/* The row for kl_divergence. Its size is the growth in perplexity that the divergence amounts to. */
MetricComparison divergence_row(const Measurement *measurement);
