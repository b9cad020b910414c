#include "results/stats/changepoint/detection.h"

#include <math.h>

#include "common/util/alloc.h"
#include "results/stats/basic/t_distribution.h"
#include "results/stats/changepoint/piecewise.h"
#include "results/stats/changepoint/wandering.h"

enum { LEAST_POINTS = 4, BATCHES = 10, SHORTEST_RAMP = 8 };

/* A step must be this many standard errors high. The limit is strict because the fit chose the place at which
 * the jump looks largest. */
static const double STEP_ERRORS = 5.5;
/* A step must also be this many standard deviations of a point high. A smaller jump cannot be pinned on a few
 * commits, and is left to the drift. */
static const double LEAST_SPREADS = 1.3;
/* A jump of this many standard deviations is a step even if it was spread over several points. */
static const double STEEP_SPREADS = 5;
/* Between level pieces, a jump is no step if a ramp fits better by RAMP_GAIN. Beside a sloping piece, a ramp
 * wins even if it fits worse by up to BEND_LOSS. Both are in variances of a point. */
static const double RAMP_GAIN = 6, BEND_LOSS = 4;
/* A step may lie wherever it raises the squared errors by less than this many variances. For normal
 * noise, 7.35 would give a 95% range. */
static const double PLACE_COST = 9;
/* The chance of a false drift in each direction. It is a tenth of the rate that we aim for, because the
 * noise's correlation is only estimated. */
static const double FALSE_DRIFT = 5e-4;

/* A move from the level `from` as a percentage. Both are on the scale of the fit. */
static double percent(const Piecewise *fit, double from, double move) {
    if (fit->logarithmic)
        return 100 * expm1(move);
    return move != 0 ? 100 * move / fabs(from) : 0;
}

/* A piece may be noisier than the series as a whole. */
static double variance_in(const Piecewise *fit, const Piece *piece) {
    double squares = 0;
    for (size_t i = piece->from; i < piece->from + piece->count; i++)
        squares += pow(piecewise_error(fit, piece, i), 2);
    return fmax(fit->variance, squares / (double)(piece->count - 1));
}

typedef struct {
    double before, size, standard_error, variance;
} Jump;

/* The jump where `right` meets the piece before it. */
static Jump jump_to(const Piecewise *fit, const Piece *right) {
    const Piece *left = right - 1;
    double at = (double)right->from - 0.5, before = piece_value_at(left, at);
    double first = variance_in(fit, left), second = variance_in(fit, right);
    /* However correlated they are, several points tell no less than one. */
    double error = sqrt(first * fmin(1, fit->inflation * piece_leverage(left, at)) +
                        second * fmin(1, fit->inflation * piece_leverage(right, at)));
    return (Jump){before, piece_value_at(right, at) - before, error, (first + second) / 2};
}

/* How much the squared errors fall if a straight ramp replaces `back` points before `right` and `on`
 * of it. */
static double ramp_gain(const Piecewise *fit, const Piece *right, size_t back, size_t on) {
    const Piece *left = right - 1;
    double from = (double)(right->from - back) - 0.5, width = (double)(back + on), gain = 0;
    double start = piece_value_at(left, from), slope = (piece_value_at(right, from + width) - start) / width;
    for (size_t i = right->from - back; i < right->from + on; i++)
        gain += pow(piecewise_error(fit, i < right->from ? left : right, i), 2) -
                pow(fit->values[i] - start - slope * ((double)i - from), 2);
    return gain;
}

/* Not every border between pieces is a step. Pieces also meet where a slope begins or ends, and two level
 * pieces can stand in for a short ramp. */
static bool is_step(const Piecewise *fit, const Piece *right) {
    const Piece *left = right - 1;
    Jump jump = jump_to(fit, right);
    double gap = fit->values[right->from] - fit->values[right->from - 1];
    if (piecewise_is_sharp(fit, right->from) && jump.size / gap > 0.5)
        return true;
    if (fabs(jump.size) <= fmax(STEP_ERRORS * jump.standard_error, LEAST_SPREADS * sqrt(jump.variance)))
        return false;
    if (fabs(jump.size) > STEEP_SPREADS * sqrt(jump.variance))
        return true;
    double enough =
        (left->slope != 0 || right->slope != 0 ? -BEND_LOSS : RAMP_GAIN * fit->inflation) * jump.variance;
    for (size_t back = 0; back <= left->count; back += 1 + back / 2)
        for (size_t on = 0; on <= right->count; on += 1 + on / 2)
            if (back + on >= SHORTEST_RAMP && ramp_gain(fit, right, back, on) > enough)
                return false;
    return true;
}

/* How many points of `own`, counted from its border with `other`, could belong to `other` instead, while
 * raising the squared errors by less than `limit`. */
static size_t doubtful_points(const Piecewise *fit, const Piece *own, const Piece *other, double limit) {
    size_t doubtful = 0;
    double cost = 0;
    for (size_t moved = 1; moved < own->count; moved++) {
        size_t at = own < other ? other->from - moved : own->from + moved - 1;
        cost += pow(piecewise_error(fit, other, at), 2) - pow(piecewise_error(fit, own, at), 2);
        if (cost < limit)
            doubtful = moved;
    }
    return doubtful;
}

static size_t list_steps(const Piecewise *fit, DetectedStep **points) {
    double bound = t_upper_quantile(0.025, fit->df);
    size_t found = 0;
    for (const Piece *right = fit->pieces + 1; right < fit->pieces + fit->piece_count; right++) {
        if (!is_step(fit, right))
            continue;
        Jump jump = jump_to(fit, right);
        double reach = bound * jump.standard_error, limit = PLACE_COST * jump.variance * fit->inflation;
        *PUSH(*points, found) = (DetectedStep){
            .index = right->from,
            .before = piecewise_restore(fit, jump.before),
            .after = piecewise_restore(fit, jump.before + jump.size),
            .change_pct = percent(fit, jump.before, jump.size),
            .low = percent(fit, jump.before, jump.size - reach),
            .high = percent(fit, jump.before, jump.size + reach),
            .earliest = right->from - doubtful_points(fit, right - 1, right, limit),
            .latest = right->from + doubtful_points(fit, right, right - 1, limit),
        };
    }
    wandering_test_steps(fit, *points, found);
    return found;
}

size_t detect_steps(const double *values, size_t count, DetectedStep **points) {
    *points = NULL;
    if (count < LEAST_POINTS)
        return 0;
    Piecewise fit = piecewise_fit(values, count);
    size_t found = list_steps(&fit, points);
    piecewise_release(&fit);
    return found;
}

static double drift_noise_chance(const Piecewise *fit) {
    DetectedStep *steps = NULL;
    size_t count = list_steps(fit, &steps);
    double chance = wandering_test_drift(fit, steps, count);
    free(steps);
    return chance;
}

/* The variance of one point, as the means of a few long batches imply it. Those means show slow waves of
 * noise that the correlation of neighbours misses. `slope` is taken out of the level pieces. */
static double batch_variance(const Piecewise *fit, double slope) {
    double sums[BATCHES] = {0}, squares = 0;
    for (size_t p = 0; p < fit->piece_count; p++) {
        Piece piece = fit->pieces[p];
        piece.slope = piece.slope != 0 ? piece.slope : slope;
        for (size_t i = piece.from; i < piece.from + piece.count; i++)
            sums[i * BATCHES / fit->count] += piecewise_error(fit, &piece, i);
    }
    for (size_t i = 0; i < BATCHES; i++)
        squares += sums[i] * sums[i];
    return squares / (double)fit->count * BATCHES / (BATCHES - 2);
}

Drift detect_drift(const double *values, size_t count) {
    if (count < LEAST_POINTS)
        return (Drift){0, -INFINITY, INFINITY, false, 1};
    Piecewise fit = piecewise_fit(values, count);
    /* The drift is the sum of the movements between the steps. A stretch with slopes or several pieces moves
     * from its one end to the other. A stretch that is one level piece may hide a slope too slight to show
     * there alone, so one common slope is fitted to all such stretches. */
    double move = 0, leverage = 0, tilt = 0, squares = 0, span = 0;
    for (const Piece *first = fit.pieces, *end = first + fit.piece_count, *last; first < end;
         first = last + 1) {
        for (last = first; last + 1 < end && !is_step(&fit, last + 1);)
            last++;
        double from = (double)first->from, to = (double)(last->from + last->count - 1);
        if (last == first && first->slope == 0) {
            for (size_t i = first->from; i < first->from + first->count; i++)
                tilt += ((double)i - (from + to) / 2) * piecewise_error(&fit, first, i);
            squares += index_squares((double)first->count);
            span += to - from;
        } else {
            move += piece_value_at(last, to) - piece_value_at(first, from);
            /* Bends were placed to suit the data, which makes the ends less sure than they look. */
            leverage += last == first ? pow(to - from, 2) / index_squares((double)first->count)
                                      : 3 * (piece_leverage(first, from) + piece_leverage(last, to));
        }
    }
    double slope = span > 0 ? tilt / squares : 0;
    move += slope * span;
    leverage += span > 0 ? span * span / squares : 0;
    double error = sqrt(leverage * fmax(fit.variance * fit.inflation, batch_variance(&fit, slope)));
    double df = fmax(2, fmin(fit.df / fit.inflation, 2 * BATCHES));
    double start = piece_value_at(fit.pieces, 0), reach = t_upper_quantile(0.025, df) * error;
    /* A short series cannot show how correlated its noise is, and a slow wave in it looks like a trend. */
    double caution = sqrt(1 + 60 / (double)count);
    Drift drift = {percent(&fit, start, move), percent(&fit, start, move - reach),
                   percent(&fit, start, move + reach),
                   fabs(move) > t_upper_quantile(FALSE_DRIFT, df) * error * caution, 1};
    if (drift.certain)
        drift.noise_chance = drift_noise_chance(&fit);
    piecewise_release(&fit);
    return drift;
}
