/* Collects values with weights, to take a quantile or the mean of them. A zeroed Tally is empty. */
#pragma once

#include <stddef.h>

typedef struct {
    double value;
    size_t weight;
} WeightedValue;

typedef struct Tally {
    WeightedValue *items;
    size_t count, total_weight;
} Tally;

/* `weight` is the number of times that the value counts, which is usually 1. */
void tally_add(Tally *tally, double value, size_t weight);
/* The quantile by the nearest-rank method, or NaN if the tally is empty. Sorts the values. */
double tally_quantile(Tally *tally, double quantile);
/* NaN if the tally is empty. */
double tally_mean(const Tally *tally);
void tally_release(Tally *tally);
