#include "results/stats/changepoint/wandering.h"

#include <math.h>

#include "common/util/alloc.h"
#include "results/stats/basic/t_distribution.h"

/* A step is judged by this many points on each side of it, which keeps the time linear. */
enum { REACH = 60 };
/* The shares of a point's new variance that the random walk may have. All are equally likely beforehand. */
static const double WALK_SHARES[] = {0, 0.002, 0.01, 0.04, 0.15, 0.4, 0.7, 1};
/* A step with a higher chance than this counts as noise when the others are judged. */
static const double MOST_CHANCE = 0.01;
/* Real noise has heavier tails than the normal distribution, and a short series cannot show them. So
 * a test gets at most this many degrees of freedom, or one for so many points of the series if that is more.
 */
static const double MOST_DF = 9, POINTS_FOR_A_DF = 6;
/* A step that another takes back within this many points may be a slow spell of the machine. */
enum { SPELL_POINTS = 10 };

/* A change that grows evenly from nothing at the point `from` to its full size at `to`. For a step, those are
 * neighbours. It is judged by the points from `first` up to `end`. */
typedef struct {
    size_t from, to, first, end;
    double size; /* roughly, on the scale of the fit; never negative */
} Ramp;

static double ramp_at(Ramp ramp, size_t at) {
    return (double)(MIN(MAX(at, ramp.from), ramp.to) - ramp.from) / (double)(ramp.to - ramp.from);
}

/* A lone outlier is a glitch. But outliers in a row show that the noise can leave its level and stay away, so
 * they are put back, though no larger than `most`. */
static double value_at(const Piecewise *fit, size_t at, double most) {
    const double *outliers = fit->outliers;
    bool in_a_row = (at && outliers[at - 1] != 0) || (at + 1 < fit->count && outliers[at + 1] != 0);
    return fit->values[at] + (in_a_row ? fmax(-most, fmin(outliers[at], most)) : 0);
}

typedef struct {
    double t, df, log_likelihood;
} RampFit;

/* Fits the ramp's size by generalised least squares. A Kalman filter of the level turns both the values and
 * the ramp into independent errors of prediction. The level is unknown again after each other real step. */
static RampFit fit_ramp(const Piecewise *fit, const bool *is_step, Ramp ramp, double walk) {
    double value_level = 0, ramp_level = 0, level_variance = 0;
    double value_squares = 0, ramp_squares = 0, products = 0, log_variances = 0, df = -1;
    for (size_t at = ramp.first; at < ramp.end; at++) {
        double value_error = value_at(fit, at, ramp.size) - value_level,
               ramp_error = ramp_at(ramp, at) - ramp_level;
        double gain = 1;
        bool is_other_step = is_step[at] && !(at == ramp.from + 1 && at == ramp.to);
        if (at > ramp.first && !is_other_step) {
            double variance = level_variance + 1;
            gain = (level_variance + walk) / variance;
            value_squares += value_error * value_error / variance;
            ramp_squares += ramp_error * ramp_error / variance;
            products += value_error * ramp_error / variance;
            log_variances += log(variance);
            df++;
        }
        value_level += gain * value_error;
        ramp_level += gain * ramp_error;
        level_variance = gain * (1 - walk);
    }
    if (df < 1 || !(ramp_squares > 0))
        return (RampFit){.df = 1};
    double explained = products * products / ramp_squares;
    double variance = fmax((value_squares - explained) / df, fit->least_variance);
    return (RampFit){sqrt(explained / variance), df,
                     -(log_variances + log(ramp_squares) + df * log(variance)) / 2};
}

/* The two-sided p-value of the ramp, averaged over the walk's shares by how well each fits. It is multiplied
 * by the number of ramps from which the fit could choose this one. */
static double chance_of(const Piecewise *fit, const bool *is_step, Ramp ramp, double choices) {
    RampFit fits[COUNT_OF(WALK_SHARES)];
    double most_df = fmax(MOST_DF, (double)fit->count / POINTS_FOR_A_DF);
    double best = -INFINITY, weights = 0, tails = 0;
    for (size_t i = 0; i < COUNT_OF(fits); i++) {
        fits[i] = fit_ramp(fit, is_step, ramp, WALK_SHARES[i]);
        best = fmax(best, fits[i].log_likelihood);
    }
    for (size_t i = 0; i < COUNT_OF(fits); i++) {
        double weight = exp(fits[i].log_likelihood - best);
        weights += weight;
        tails += weight * 2 * t_upper_tail(fits[i].t, fmin(fits[i].df, most_df));
    }
    return fmin(1, choices * tails / weights);
}

static bool is_spell(const DetectedStep *first, const DetectedStep *second) {
    double share = (second->before - second->after) / (first->after - first->before);
    return second->index - first->index <= SPELL_POINTS && share > 0.5 && share < 2;
}

/* For each point, whether a step that counts as real leads to it. The two ends of a spell count as noise. The
 * caller frees the array. */
static bool *mark_real_steps(const Piecewise *fit, const DetectedStep *steps, size_t count) {
    bool *is_step = xcalloc(fit->count, sizeof *is_step);
    for (size_t i = 0; i < count; i++)
        is_step[steps[i].index] = steps[i].noise_chance <= MOST_CHANCE;
    for (size_t i = 1; i < count; i++)
        if (is_spell(&steps[i - 1], &steps[i]))
            is_step[steps[i - 1].index] = is_step[steps[i].index] = false;
    return is_step;
}

static double size_of(const Piecewise *fit, const DetectedStep *step) {
    return fabs(fit->logarithmic ? log(step->after) - log(step->before)
                                 : step->after / fit->unit - step->before / fit->unit);
}

/* Tests each step that has passed so far. Returns whether they all pass again. */
static bool test_real_steps(const Piecewise *fit, DetectedStep *steps, size_t count) {
    bool *is_step = mark_real_steps(fit, steps, count), all_pass = true;
    for (DetectedStep *step = steps; step < steps + count; step++) {
        if (step->noise_chance > MOST_CHANCE)
            continue;
        size_t at = step->index;
        Ramp jump = {at - 1, at, MAX(at, REACH) - REACH, MIN(at + REACH, fit->count), size_of(fit, step)};
        step->noise_chance = chance_of(fit, is_step, jump, (double)fit->count);
        all_pass &= step->noise_chance <= MOST_CHANCE;
    }
    free(is_step);
    return all_pass;
}

/* All the steps count as real at first, or two real ones would each make the other look like noise. */
void wandering_test_steps(const Piecewise *fit, DetectedStep *steps, size_t count) {
    for (size_t i = 0; i < count; i++)
        steps[i].noise_chance = 0;
    for (bool settled = !count; !settled;)
        settled = test_real_steps(fit, steps, count);
}

/* A drift may run through the whole series, or lie in one sloping piece, whose two ends the fit chose. */
double wandering_test_drift(const Piecewise *fit, const DetectedStep *steps, size_t count) {
    bool *is_step = mark_real_steps(fit, steps, count);
    double points = (double)fit->count;
    double chance = chance_of(fit, is_step, (Ramp){0, fit->count - 1, 0, fit->count, 0}, 2);
    for (const Piece *piece = fit->pieces; piece < fit->pieces + fit->piece_count; piece++) {
        if (piece->slope == 0)
            continue;
        size_t end = piece->from + piece->count, reach = MAX(piece->count, REACH);
        Ramp slope = {piece->from, end - 1, MAX(piece->from, reach) - reach, MIN(end + reach, fit->count), 0};
        chance = fmin(chance, chance_of(fit, is_step, slope, 2 * pow(2 * points / (double)piece->count, 2)));
    }
    free(is_step);
    return chance;
}
