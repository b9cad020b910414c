/* From raw samples to figures and verdicts. The same samples always give the same answer. */
#pragma once

#include "common/record/run.h"

typedef struct {
    double threshold_pct;
    size_t gated_rows; /* in the whole comparison; they share the 1% chance of a false "slower" */
} Judging;

/* How many rows of this case decide a comparison. */
size_t summary_gated_rows(const Case *spec);
/* Fills in the figures of each result. Warm-up samples are left out, and no others. */
void summary_figures(Measurement *measurement);
/* Fills in the rows. Base and head samples with the same index are a pair. */
void summary_rows(Measurement *measurement, Judging judging);
/* Whether a gated row would gain from more pairs: it is unsure, or a gain is likely but unproven, or it is
 * slower by an amount that is not yet known within a factor of two. */
bool summary_row_is_open(const Row *row, double threshold_pct);
