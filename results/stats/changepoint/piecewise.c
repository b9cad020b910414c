#include "results/stats/changepoint/piecewise.h"

#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "results/stats/basic/interval.h"
#include "results/stats/basic/t_distribution.h"

/* To stay linear in time, the search considers only MOST_CANDIDATES starts for the last piece. It always
 * keeps the newest few, which have too few points to be judged, and drops the costliest of the older ones. */
enum { YOUNG_CANDIDATES = 12, MOST_CANDIDATES = 24 };
enum { MOST_ITERATIONS = 8 };
/* A piece with fewer points is always level. */
enum { SHORTEST_SLOPE = 6 };
/* Up to SHORT_BURST points in a row can be outliers. In a series that has shown several such bursts, up to
 * LONG_BURST can. */
enum { SHORT_BURST = 2, LONG_BURST = 4, SEVERAL_BURSTS = 3 };

/* Long spells of noise are detected by the correlation of points that are FAR_LAG apart, which counts with
 * SPELL_WEIGHT. Both were tuned by experiment. */
enum { FAR_LAG = 3, SPELL_WEIGHT = 12 };

/* An outlier is this many standard deviations from the median of its neighbours. */
static const double OUTLIER_SPREADS = 4;
/* A gap between neighbours is sharp if it is this many standard deviations of a point. */
static const double SHARP_SPREADS = 7;
/* No series is taken to be steadier than 0.1%, or every rounding error in an exact one would be a piece. */
static const double LEAST_SPREAD = 1e-3;
/* The penalty of a piece is set so that this is about the chance that normal noise causes a cut anywhere in
 * the series, in one direction. */
static const double FALSE_CUT = 2e-3;
/* The penalty of a slope, as a fraction of that of a piece. It is a little less, so that a ramp becomes a
 * slope rather than a step. */
static const double SLOPE_PENALTY = 0.8;

static double middle_of(const Piece *piece) {
    return (double)piece->from + (double)(piece->count - 1) / 2;
}

double piece_value_at(const Piece *piece, double index) {
    return piece->mean + piece->slope * (index - middle_of(piece));
}

double piecewise_error(const Piecewise *fit, const Piece *piece, size_t at) {
    return fit->values[at] - piece_value_at(piece, (double)at);
}

bool piecewise_is_sharp(const Piecewise *fit, size_t at) {
    return at && fabs(fit->values[at] - fit->values[at - 1]) > SHARP_SPREADS * fit->gap_spread;
}

double piece_leverage(const Piece *piece, double index) {
    double count = (double)piece->count, reach = piece->slope != 0 ? index - middle_of(piece) : 0;
    return 1 / count + reach * reach / index_squares(count);
}

/* The median of a point and `reach` points on each side of it. Towards an end of the series it narrows to
 * three points, so that two points there can be a new level, but one cannot. */
static double median_around(const double *values, size_t count, size_t at, size_t reach) {
    at = MIN(MAX(at, 1), count - 2);
    reach = MIN(reach, MIN(at, count - 1 - at));
    const double *first = values + at - reach;
    size_t width = 2 * reach + 1;
    double sorted[2 * LONG_BURST + 1] = {0};
    for (size_t i = 0; i < width; i++) {
        size_t place = i;
        for (; place && sorted[place - 1] > first[i]; place--)
            sorted[place] = sorted[place - 1];
        sorted[place] = first[i];
    }
    return sorted[width / 2];
}

double spread_of_gaps(const double *values, size_t count) {
    double *gaps = xcalloc(count, sizeof *gaps);
    for (size_t i = 1; i < count; i++)
        gaps[i - 1] = fabs(values[i] - values[i - 1]);
    /* Two thirds of the gaps in normal noise are under 1.37 standard deviations. */
    double spread = quantile_of(gaps, count - 1, 2.0 / 3) / 1.37;
    free(gaps);
    return spread;
}

/* Rounded values that mostly repeat seem free of noise. If they often flicker by one rounding step, the noise
 * is taken to be a third of that step. */
static double spread_of_rounding(const double *values, const double *medians, size_t count) {
    size_t flickers = 0;
    double least = INFINITY;
    for (size_t i = 0; i < count; i++)
        if (values[i] != medians[i]) {
            flickers++;
            least = fmin(least, fabs(values[i] - medians[i]));
        }
    return flickers >= 3 + count / 50 ? least / 3 : 0;
}

/* Replaces each outlier with the median of its neighbours. Also sets a first guess at the variance, and
 * the least that it can be. */
static void remove_outliers(Piecewise *fit) {
    double *medians = xcalloc(fit->count, sizeof *medians);
    for (size_t i = 0; i < fit->count; i++)
        medians[i] = median_around(fit->values, fit->count, i, SHORT_BURST);
    double least = fmax(LEAST_SPREAD, spread_of_rounding(fit->values, medians, fit->count));
    double spread = fmax(least, spread_of_gaps(fit->values, fit->count));
    double limit = OUTLIER_SPREADS * spread;
    size_t bursts = 0;
    for (size_t i = 0, run = 0; i < fit->count; i++) {
        run = fabs(fit->values[i] - medians[i]) > limit ? run + 1 : 0;
        if (run == SHORT_BURST)
            bursts++;
    }
    for (size_t i = 0; bursts >= SEVERAL_BURSTS && i < fit->count; i++)
        medians[i] = median_around(fit->values, fit->count, i, LONG_BURST);
    for (size_t i = 0; i < fit->count; i++)
        if (fabs(fit->values[i] - medians[i]) > limit) {
            fit->outliers[i] = fit->values[i] - medians[i];
            fit->values[i] = medians[i];
        }
    free(medians);
    fit->gap_spread = spread;
    fit->variance = spread * spread;
    fit->least_variance = least * least;
}

/* A possible last piece, which grows point by point. Its sums are of differences from its first value, which
 * keeps them accurate. */
typedef struct {
    size_t from;
    double earlier_cost; /* of the best fit of the points before it */
    double cost;         /* the same with this piece: squared errors and penalties */
    double sum, squares, moment;
    bool is_free; /* it pays no penalty, unless it slopes */
} CandidatePiece;

/* How much a piece must lower the squared errors to be worth having. `full` allows for correlated noise. But
 * however correlated a few points are, they tell no less than one point does, so the series' last piece pays
 * at most `by_point` for each of its points. That is how a large step shows early even in noise
 * that wanders. */
typedef struct {
    double full, by_point;
} Penalty;

/* Adds the point `at`, and returns the piece as it then is. */
static Piece grow(CandidatePiece *candidate, const double *values, size_t at, Penalty penalty) {
    double value = values[at] - values[candidate->from], count = (double)(at - candidate->from + 1);
    candidate->sum += value;
    candidate->squares += value * value;
    candidate->moment += value * (count - 1);
    double mean = candidate->sum / count, tilt = candidate->moment - candidate->sum * (count - 1) / 2;
    double slope = count >= SHORTEST_SLOPE ? tilt / index_squares(count) : 0,
           gain = slope * tilt - SLOPE_PENALTY * penalty.full;
    candidate->cost = candidate->earlier_cost +
                      (candidate->is_free ? 0 : MIN(penalty.full, penalty.by_point * count)) +
                      candidate->squares - candidate->sum * mean - (gain > 0 ? gain : 0);
    return (Piece){candidate->from, at - candidate->from + 1, values[candidate->from] + mean,
                   gain > 0 ? slope : 0};
}

/* Finds the pieces with the least sum of squared errors and penalties, by dynamic programming. `ending` is
 * scratch space for the best piece that ends at each point. */
static void partition(Piecewise *fit, Penalty penalty, Piece *ending) {
    CandidatePiece starts[MOST_CANDIDATES] = {{0}};
    size_t live = 1;
    for (size_t at = 0; at < fit->count; at++) {
        double best = INFINITY;
        size_t worst = 0;
        Penalty due = {penalty.full, at + 1 == fit->count ? penalty.by_point : INFINITY};
        for (size_t i = 0; i < live; i++) {
            Piece piece = grow(&starts[i], fit->values, at, due);
            if (piece.count >= 2 && starts[i].cost < best) {
                best = starts[i].cost;
                ending[at] = piece;
            }
            if (i + YOUNG_CANDIDATES < live && starts[i].cost > starts[worst].cost)
                worst = i;
        }
        if (live == MOST_CANDIDATES) {
            live--;
            memmove(starts + worst, starts + worst + 1, (live - worst) * sizeof *starts);
        }
        /* Noise that wanders raises the penalty, but makes no sharp jumps. So a cut at one is free. */
        bool is_free = at + 2 < fit->count && piecewise_is_sharp(fit, at + 1);
        if (at)
            starts[live++] = (CandidatePiece){.from = at + 1, .earlier_cost = best, .is_free = is_free};
    }
    fit->piece_count = 0;
    for (size_t end = fit->count; end; end = ending[end - 1].from)
        fit->piece_count++;
    fit->pieces = xrealloc(fit->pieces, fit->piece_count * sizeof *fit->pieces);
    for (size_t end = fit->count, i = fit->piece_count; end; end = ending[end - 1].from)
        fit->pieces[--i] = ending[end - 1];
}

/* The sum of the products of errors that are `lag` points apart in one piece. */
static double error_products(const Piecewise *fit, size_t lag) {
    double sum = 0;
    for (const Piece *piece = fit->pieces; piece < fit->pieces + fit->piece_count; piece++)
        for (size_t i = piece->from + lag; i < piece->from + piece->count; i++)
            sum += piecewise_error(fit, piece, i) * piecewise_error(fit, piece, i - lag);
    return sum;
}

static void measure_noise(Piecewise *fit) {
    double count = (double)fit->count, fitted = 0;
    for (size_t i = 0; i < fit->piece_count; i++)
        fitted += fit->pieces[i].slope != 0 ? 2 : 1;
    fit->df = count - fitted;
    fit->variance = fmax(error_products(fit, 0) / fit->df, fit->least_variance);
    double squares = fit->variance * fit->df, near = error_products(fit, 1) / squares;
    /* Each fitted mean or slope hides some of the correlation between neighbours, which is added
     * back here. */
    near = fmin(fmax(near + (1 + 3 * near) * fitted / (count + 10), 0), 0.95);
    /* A shared machine has slow and fast spells, which last longer than that correlation implies. In a short
     * series the evidence of such spells is mostly chance, and so counts for less. */
    double lasting = fmax(0, error_products(fit, FAR_LAG) / squares - pow(near, FAR_LAG));
    fit->inflation = (1 + near) / (1 - near) * (1 + SPELL_WEIGHT * lasting * count / (count + 50));
}

static Penalty penalty_of_a_piece(const Piecewise *fit) {
    double bound = t_upper_quantile(FALSE_CUT / (double)fit->count, fit->df);
    double plain = bound * bound * fit->variance;
    return (Penalty){plain * fit->inflation, plain * 1.5};
}

static void rescale(Piecewise *fit, const double *values) {
    size_t nonzero = 0;
    for (size_t i = 0; i < fit->count; i++) {
        fit->logarithmic &= values[i] > 0;
        if (values[i] != 0)
            fit->values[nonzero++] = fabs(values[i]);
    }
    if (!fit->logarithmic && nonzero)
        fit->unit = quantile_of(fit->values, nonzero, 0.5);
    /* The limit keeps sums of squares finite. */
    for (size_t i = 0; i < fit->count; i++)
        fit->values[i] = fit->logarithmic ? log(values[i]) : fmax(fmin(values[i] / fit->unit, 1e100), -1e100);
}

Piecewise piecewise_fit(const double *values, size_t count) {
    Piecewise fit = {.values = xcalloc(count, sizeof *values),
                     .outliers = xcalloc(count, sizeof *values),
                     .count = count,
                     .logarithmic = true,
                     .unit = 1};
    rescale(&fit, values);
    remove_outliers(&fit);
    Piece *ending = xcalloc(count, sizeof *ending);
    /* The noise is measured around the pieces, and the pieces depend on the noise, so the fit is repeated
     * until the two agree. It starts with too many pieces: with too few, steps would be taken for correlated
     * noise, and never be found. */
    Penalty penalty = {2 * log((double)count) * fit.variance, INFINITY};
    for (int iteration = 0; iteration < MOST_ITERATIONS; iteration++) {
        partition(&fit, penalty, ending);
        measure_noise(&fit);
        Penalty next = penalty_of_a_piece(&fit);
        if (fabs(next.full - penalty.full) < 0.02 * penalty.full)
            break;
        penalty = next;
    }
    free(ending);
    return fit;
}

void piecewise_release(Piecewise *fit) {
    free(fit->values);
    free(fit->outliers);
    free(fit->pieces);
    *fit = (Piecewise){0};
}

double piecewise_restore(const Piecewise *fit, double value) {
    return fit->logarithmic ? exp(value) : value * fit->unit;
}
