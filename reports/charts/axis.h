/* Places a chart's values on its axes, and chooses the axes' labels. */
#pragma once

#include "reports/charts/chart.h"

/* The values at an axis's two ends: the left and the right, or the top and the bottom. */
typedef struct {
    double start, end;
    bool logarithmic;
} Axis;

enum { MOST_ROUND_TICKS = 12 };
/* The characters that fit along an x axis on a phone. */
enum { NARROWEST_AXIS = 36 };

/* The chart must have points. */
Axis axis_across(const Chart *chart);
Axis axis_down(const Chart *chart);
/* From 0 at the start to 1 at the end. A value beyond an end is placed there. */
double axis_place(Axis axis, double value);
/* Writes about `wanted` round values that lie on the axis, in rising order, and returns their number. With
 * `whole`, none has a fraction. */
size_t axis_round_ticks(Axis axis, size_t wanted, bool whole, double ticks[MOST_ROUND_TICKS]);
/* The part of a tick's label that lies to the left of the tick: a half, unless the label would then stick out
 * of the narrowest axis. */
double axis_label_shift(Axis axis, const ChartLabel *tick);
/* Sets `shown` for each of the chart's ticks that fits an axis of `width` characters, beside those that have
 * it set already. */
void axis_fit_ticks(Axis axis, const ChartLabel *ticks, size_t count, double width, bool *shown);
/* Whether the note keeps clear of the notes that are drawn before it. `drawn` has an item for each of those.
 */
bool axis_note_fits(const Chart *chart, size_t note, const bool *drawn);
