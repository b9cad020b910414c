/* The pairs behind one row of a comparison. Base and head samples with the same index are a pair. */
#pragma once

#include "results/record/run.h"
#include "results/stats/basic/interval.h"

/* Logarithms of costs, in order of time. */
typedef struct {
    double *costs[2]; /* base's and head's */
    double *ratios;   /* head's less base's */
    size_t count;
    size_t *ends; /* for each block, the index after its last pair */
    size_t blocks;
    size_t recounted; /* the pairs whose sides count one text as different numbers of tokens */
} Pairs;

/* Whether the row for `metric` is made from samples like this one. */
bool pairs_use(const Measurement *measurement, Metric metric, const Sample *sample);
/* Empty if most of the pairs lack the metric: the other pairs would not represent them. */
Pairs pairs_collect(const Measurement *measurement, Metric metric);
size_t pairs_block_start(const Pairs *pairs, size_t block);
/* The mean over the blocks of each block's mean, where `values` is one of the arrays. */
MeanEstimate pairs_block_mean(const Pairs *pairs, const double *values);
void pairs_release(Pairs *pairs);
/* Whether the pair's times can be compared. A side that stops early, or reads less of the prompt, has done
 * less work. But the same text is the same work however its tokens are counted, and generating more tokens
 * than were asked for does not excuse a longer wait. */
bool pairs_did_the_same_work(const Sample *base, const Sample *head, const Case *spec, Metric metric);
