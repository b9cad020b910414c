/* Measures how far head's probabilities for the next token are from base's, after both have read the same
 * text. */
#pragma once

#include "results/record/run.h"

/* The Kullback-Leibler divergence of `head` from `base`, in nats, as a mean over the tokens up to the first
 * that differs. Both are a sample's `logprobs`. Only the likeliest tokens are listed there, and all others
 * are treated as one token, so this is a lower bound on the true divergence. It is NaN if either sample has
 * no log probabilities. */
double divergence_of(const cJSON *base, const cJSON *head);
/* The row for kl_divergence. Its size is the growth in perplexity that the divergence amounts to. */
MetricComparison divergence_row(const Measurement *measurement);
