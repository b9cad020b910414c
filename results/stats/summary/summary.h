/* Computes each target's figures from its raw samples. The same samples always give the same answer. */
#pragma once

#include "results/record/run.h"

/* Fills in the figures and totals of each result. Warm-ups are left out, and sliced requests give no
 * times, since taking turns slows them. */
void summary_figures(Measurement *measurement);
/* The values to show as a row's base and head, which agree with its slowdown: see metric_align_values. A
 * sliced row has few whole requests, so both sides' figures together give its level. */
void summary_levels(const Measurement *measurement, const MetricComparison *row, double levels[2]);
Totals summary_totals(const Result *result, const Case *spec);
/* Every flag that a counted sample has. */
unsigned summary_flags(const Result *result);
/* Fills in the ratios of the result's rates and times to those of `first`, with which it took turns. Each is
 * the median over the turns. There is none if the two did unequal work, or if requests failed. */
void summary_ratios(Result *result, const Result *first, const Case *spec);
