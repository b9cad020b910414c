/* Fits a noisy series with consecutive straight pieces, each level or sloping, and measures the noise that is
 * left around them. Time and memory grow about linearly with the series' length. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    size_t from, count; /* at least two points, unless the series has only one */
    double mean, slope; /* the slope is per point, and exactly 0 in a level piece */
} Piece;

typedef struct {
    /* The series with its outliers replaced. These are logarithms if all the values are positive, and
     * otherwise the values divided by `unit`. */
    double *values;
    double *outliers; /* how far each point was from the value that replaced it, or 0 */
    size_t count;
    bool logarithmic;
    double unit;
    Piece *pieces;
    size_t piece_count;
    double variance;       /* of one point about its piece; never 0 */
    double least_variance; /* that rounding leaves, however steady the values look */
    double gap_spread;     /* the standard deviation of a point, as the gaps between neighbours imply it */
    double df;             /* the degrees of freedom of that variance */
    double inflation;      /* how many points are worth one independent point; at least 1 */
} Piecewise;

/* `values` are finite, and `count` is at least 4. */
Piecewise piecewise_fit(const double *values, size_t count);
void piecewise_release(Piecewise *fit);
/* How far the point `at` is above the line of `piece`, which need not be its own. */
double piecewise_error(const Piecewise *fit, const Piece *piece, size_t at);
/* Whether the series jumps to the point `at` by far more than it moves between any usual neighbours. */
bool piecewise_is_sharp(const Piecewise *fit, size_t at);
/* Turns a figure on the scale of `fit->values` back into the series' own unit. */
double piecewise_restore(const Piecewise *fit, double value);

/* Estimates the standard deviation of two or more values from the gaps between neighbours, which a few steps
 * or outliers hardly affect. */
double spread_of_gaps(const double *values, size_t count);

/* The value of the piece's line at `index`, which may lie outside the piece. */
double piece_value_at(const Piece *piece, double index);
/* The variance of piece_value_at, if each point is independent and has a variance of 1. */
double piece_leverage(const Piece *piece, double index);

/* The sum of squared distances of `count` consecutive indices from their middle. */
static inline double index_squares(double count) {
    return count * (count * count - 1) / 12;
}
