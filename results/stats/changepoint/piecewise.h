/* A noisy series as a row of level or sloping pieces, with the noise that is left around them. Time and
 * memory grow about linearly with its length. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    size_t from, count; /* at least two points, unless the series has only one */
    double mean, slope; /* the slope is by point, and exactly 0 in a level piece */
} Segment;

typedef struct {
    /* The series without its outliers: as logarithms if all of it is positive, else divided by `unit`. */
    double *values;
    size_t count;
    bool logarithmic;
    double unit;
    Segment *pieces;
    size_t piece_count;
    double variance, df; /* of one point about its piece; the variance is never 0 */
    double inflation;    /* how many points are worth one independent point; at least 1 */
} Piecewise;

/* `values` are finite, and `count` is at least 4. */
Piecewise piecewise_fit(const double *values, size_t count);
void piecewise_release(Piecewise *fit);
/* How far the point `at` is above the line of `piece`, which need not be its own. */
double piecewise_error(const Piecewise *fit, const Segment *piece, size_t at);
/* Turns a figure on the scale of `fit->values` back into the series' own unit. */
double piecewise_restore(const Piecewise *fit, double value);

/* The piece's line at `index`, which may lie outside it. */
double segment_at(const Segment *piece, double index);
/* The variance of that figure, if each point is independent and has a variance of 1. */
double segment_leverage(const Segment *piece, double index);

/* The sum of squared distances of `count` consecutive indices from their middle. */
static inline double index_squares(double count) {
    return count * (count * count - 1) / 12;
}
