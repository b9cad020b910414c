#include "results/stats/changepoint/piecewise.h"

#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "results/stats/basic/interval.h"
#include "results/stats/basic/t_distribution.h"

/* The search keeps the newest starts, which have had no time to prove themselves, and the best older ones. */
enum { YOUNG_STARTS = 12, STARTS = 24, MOST_ROUNDS = 8, SHORTEST_SLOPE = 6 };
/* The most outliers in a row: in any series, and in one that has shown several bursts of them. */
enum { SHORT_BURST = 2, LONG_BURST = 4, SEVERAL_BURSTS = 3 };

/* The distance at which noise is checked for slow spells, and how heavily they count: both set by trial. */
enum { FAR_LAG = 3, SPELL_WEIGHT = 12 };

static const double OUTLIER_SPREADS = 4;
/* No series is taken to be steadier than 0.1%, or every rounding error in an exact one would be a piece. */
static const double LEAST_SPREAD = 1e-3;
/* About the chance that normal noise pays for a cut somewhere, in one direction. */
static const double FALSE_CUT = 2e-3;
/* As a share of a piece's price: a little less, so that a ramp is a slope sooner than a step. */
static const double SLOPE_PRICE = 0.8;

static double middle_of(const Segment *piece) {
    return (double)piece->from + (double)(piece->count - 1) / 2;
}

double segment_at(const Segment *piece, double index) {
    return piece->mean + piece->slope * (index - middle_of(piece));
}

double piecewise_error(const Piecewise *fit, const Segment *piece, size_t at) {
    return fit->values[at] - segment_at(piece, (double)at);
}

double segment_leverage(const Segment *piece, double index) {
    double count = (double)piece->count, reach = piece->slope != 0 ? index - middle_of(piece) : 0;
    return 1 / count + reach * reach / index_squares(count);
}

/* Of `reach` points on each side. It narrows towards an end, down to three points, so that two there can be
 * a new level but one cannot. */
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

/* The standard deviation, from the gaps between neighbours, which few steps or outliers can spoil. */
static double spread_of_gaps(const double *values, size_t count) {
    double *gaps = xcalloc(count, sizeof *gaps);
    for (size_t i = 1; i < count; i++)
        gaps[i - 1] = fabs(values[i] - values[i - 1]);
    /* Two thirds of the gaps in normal noise are under 1.37 standard deviations. */
    double spread = quantile_of(gaps, count - 1, 2.0 / 3) / 1.37;
    free(gaps);
    return spread;
}

/* Rounded values that mostly repeat seem free of noise. If they often flicker, the rounding is the noise. */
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

/* Gives a first guess at the variance, and returns the least that it can be. */
static double remove_outliers(Piecewise *fit) {
    double *medians = xcalloc(fit->count, sizeof *medians);
    for (size_t i = 0; i < fit->count; i++)
        medians[i] = median_around(fit->values, fit->count, i, SHORT_BURST);
    double least = fmax(LEAST_SPREAD, spread_of_rounding(fit->values, medians, fit->count));
    double spread = fmax(least, spread_of_gaps(fit->values, fit->count));
    double limit = OUTLIER_SPREADS * spread;
    size_t bursts = 0;
    for (size_t i = 0, run = 0; i < fit->count; i++) {
        run = fabs(fit->values[i] - medians[i]) > limit ? run + 1 : 0;
        bursts += run == SHORT_BURST;
    }
    for (size_t i = 0; bursts >= SEVERAL_BURSTS && i < fit->count; i++)
        medians[i] = median_around(fit->values, fit->count, i, LONG_BURST);
    for (size_t i = 0; i < fit->count; i++)
        if (fabs(fit->values[i] - medians[i]) > limit)
            fit->values[i] = medians[i];
    free(medians);
    fit->variance = spread * spread;
    return least * least;
}

/* A piece that is still growing. Its sums are taken from its first value, which keeps them exact. */
typedef struct {
    size_t from;
    double earlier_cost, cost, sum, squares, moment;
} Start;

/* What a piece must save in squared errors. However correlated they are, a few points tell no less than one,
 * so a short last piece is cheaper: that is how a large step shows early even in noise that wanders. */
typedef struct {
    double full, by_point;
} Price;

/* Adds the point `at`, and returns the piece as it then is. */
static Segment grow(Start *start, const double *values, size_t at, Price price) {
    double value = values[at] - values[start->from], count = (double)(at - start->from + 1);
    start->sum += value;
    start->squares += value * value;
    start->moment += value * (count - 1);
    double mean = start->sum / count, tilt = start->moment - start->sum * (count - 1) / 2;
    double slope = count >= SHORTEST_SLOPE ? tilt / index_squares(count) : 0,
           gain = slope * tilt - SLOPE_PRICE * price.full;
    start->cost = start->earlier_cost + MIN(price.full, price.by_point * count) + start->squares -
                  start->sum * mean - (gain > 0 ? gain : 0);
    return (Segment){start->from, at - start->from + 1, values[start->from] + mean, gain > 0 ? slope : 0};
}

/* Finds the pieces with the least sum of squared errors and prices. `ending` has room for each point. */
static void partition(Piecewise *fit, Price price, Segment *ending) {
    Start starts[STARTS] = {{0}};
    size_t live = 1;
    for (size_t at = 0; at < fit->count; at++) {
        double best = INFINITY;
        size_t worst = 0;
        Price due = {price.full, at + 1 == fit->count ? price.by_point : INFINITY};
        for (size_t i = 0; i < live; i++) {
            Segment piece = grow(&starts[i], fit->values, at, due);
            if (piece.count >= 2 && starts[i].cost < best) {
                best = starts[i].cost;
                ending[at] = piece;
            }
            if (i + YOUNG_STARTS < live && starts[i].cost > starts[worst].cost)
                worst = i;
        }
        if (live == STARTS)
            memmove(starts + worst, starts + worst + 1, (--live - worst) * sizeof *starts);
        if (at)
            starts[live++] = (Start){.from = at + 1, .earlier_cost = best};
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
    for (const Segment *piece = fit->pieces; piece < fit->pieces + fit->piece_count; piece++)
        for (size_t i = piece->from + lag; i < piece->from + piece->count; i++)
            sum += piecewise_error(fit, piece, i) * piecewise_error(fit, piece, i - lag);
    return sum;
}

static void measure_noise(Piecewise *fit, double least_variance) {
    double count = (double)fit->count, fitted = 0;
    for (size_t i = 0; i < fit->piece_count; i++)
        fitted += fit->pieces[i].slope != 0 ? 2 : 1;
    fit->df = count - fitted;
    fit->variance = fmax(error_products(fit, 0) / fit->df, least_variance);
    double squares = fit->variance * fit->df, near = error_products(fit, 1) / squares;
    /* Each fitted figure hides some of the correlation between neighbours. */
    near = fmin(fmax(near + (1 + 3 * near) * fitted / (count + 10), 0), 0.95);
    /* A shared machine has slow and fast spells, which last longer than that correlation implies. In a
     * short series their signs are mostly chance, and count for less. */
    double lasting = fmax(0, error_products(fit, FAR_LAG) / squares - pow(near, FAR_LAG));
    fit->inflation = (1 + near) / (1 - near) * (1 + SPELL_WEIGHT * lasting * count / (count + 50));
}

static Price price_of_a_piece(const Piecewise *fit) {
    double bound = t_upper_quantile(FALSE_CUT / (double)fit->count, fit->df);
    double plain = bound * bound * fit->variance;
    return (Price){plain * fit->inflation, plain * 1.5};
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
    Piecewise fit = {
        .values = xcalloc(count, sizeof *values), .count = count, .logarithmic = true, .unit = 1};
    rescale(&fit, values);
    double least_variance = remove_outliers(&fit);
    Segment *ending = xcalloc(count, sizeof *ending);
    /* The noise depends on the pieces, and they on it. Too few pieces would pass steps off as correlated
     * noise for good, so start with too many. */
    Price price = {2 * log((double)count) * fit.variance, INFINITY};
    for (int round = 0; round < MOST_ROUNDS; round++) {
        partition(&fit, price, ending);
        measure_noise(&fit, least_variance);
        Price next = price_of_a_piece(&fit);
        if (fabs(next.full - price.full) < 0.02 * price.full)
            break;
        price = next;
    }
    free(ending);
    return fit;
}

void piecewise_release(Piecewise *fit) {
    free(fit->values);
    free(fit->pieces);
    *fit = (Piecewise){0};
}

double piecewise_restore(const Piecewise *fit, double value) {
    return fit->logarithmic ? exp(value) : value * fit->unit;
}
