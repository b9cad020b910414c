#include "results/record/weighted_quantile.h"

#include <math.h>

#include "common/util/alloc.h"

void tally_add(Tally *tally, double value, size_t weight) {
    *PUSH(tally->items, tally->count) = (WeightedValue){value, weight};
    tally->total_weight += weight;
}

static int by_value(const void *a, const void *b) {
    double first = ((const WeightedValue *)a)->value, second = ((const WeightedValue *)b)->value;
    return (first > second) - (first < second);
}

double tally_quantile(Tally *tally, double quantile) {
    if (!tally->count)
        return NAN;
    qsort(tally->items, tally->count, sizeof *tally->items, by_value);
    size_t at = 0, weight = tally->items[0].weight;
    while ((double)weight < quantile * (double)tally->total_weight) {
        at++;
        weight += tally->items[at].weight;
    }
    return tally->items[at].value;
}

double tally_mean(const Tally *tally) {
    double sum = 0;
    for (size_t i = 0; i < tally->count; i++)
        sum += tally->items[i].value * (double)tally->items[i].weight;
    return tally->total_weight ? sum / (double)tally->total_weight : NAN;
}

void tally_release(Tally *tally) {
    free(tally->items);
    *tally = (Tally){0};
}
