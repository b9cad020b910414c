/* From raw samples to absolute figures. The same samples always give the same answer. */
#pragma once

#include "results/record/run.h"

/* Fills in the figures and totals of each result. Warm-ups are left out, and figures take their times from
 * whole requests only. */
void summary_figures(Measurement *measurement);
/* What to show as a row's base and head. These are the figures, except in a sliced row: its few whole
 * requests give the level of the two together, and its pairs give their ratio. */
void summary_levels(const Measurement *measurement, const MetricComparison *row, double levels[2]);
Totals summary_totals(const Result *result, const Case *spec);
/* The marks of any counted sample. */
unsigned summary_flags(const Result *result);
/* Fills in the ratios of its rates and times: the median over the turns that it took with `first`. There are
 * none for unequal work, or if requests failed. */
void summary_ratios(Result *result, const Result *first, const Case *spec);
