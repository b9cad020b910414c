#include "reports/charts/axis.h"

#include <math.h>

#include "common/util/alloc.h"
#include "common/util/utf8.h"

/* The y axis spans at least this fraction of its level, so that noise looks flat. */
#define LEAST_SPAN 0.15
/* Intervals may widen the y axis by this fraction at each end. A wider one would flatten the rest. */
#define MOST_WIDENING 0.35
/* About how much of each axis a note covers. */
#define NOTE_SIZE 0.1
/* In characters: the space between two labels, and how far a label may reach beyond an axis's end. */
#define LABEL_GAP 2
#define MOST_OVERHANG 1.2

typedef struct {
    double least, most;
} Extent;

static void extend(Extent *extent, double value) {
    extent->least = fmin(extent->least, value);
    extent->most = fmax(extent->most, value);
}

static double to_scale(bool logarithmic, double value) {
    return logarithmic ? log(value) : value;
}

/* `extent` is on the axis's scale. Each end gets a margin of that fraction of it. */
static Axis axis_around(Extent extent, bool logarithmic, double margin) {
    double room = extent.most > extent.least ? margin * (extent.most - extent.least) : 1;
    double start = extent.least - room, end = extent.most + room;
    return logarithmic ? (Axis){exp(start), exp(end), true} : (Axis){start, end, false};
}

Axis axis_across(const Chart *chart) {
    /* A note stands to the left of its point, and needs room there. */
    Extent extent = {chart->note_count ? 0 : INFINITY, -INFINITY};
    for (const Layer *layer = chart->layers; layer < chart->layers + chart->layer_count; layer++)
        for (size_t i = 0; layer->kind != LAYER_SHADES && i < layer->count; i++) {
            const ChartPoint *point = &layer->points[i];
            bool is_range = layer->kind == LAYER_RANGES;
            extend(&extent, to_scale(chart->x_logarithmic, is_range ? point->low : point->x));
            extend(&extent, to_scale(chart->x_logarithmic, is_range ? point->high : point->x));
        }
    return axis_around(extent, chart->x_logarithmic, 0.025);
}

Axis axis_down(const Chart *chart) {
    Extent values = {INFINITY, -INFINITY}, bounds = values;
    for (const Layer *layer = chart->layers; layer < chart->layers + chart->layer_count; layer++)
        for (size_t i = 0; layer->kind != LAYER_SHADES && i < layer->count; i++) {
            extend(&values, to_scale(chart->logarithmic, layer->points[i].y));
            extend(&bounds, to_scale(chart->logarithmic, layer->points[i].low));
            extend(&bounds, to_scale(chart->logarithmic, layer->points[i].high));
        }
    if (chart->steps_down)
        return (Axis){values.least - 0.5, values.most + 0.5, false};
    bool is_positive = !chart->logarithmic && values.least >= 0;
    if (chart->from_zero)
        extend(&values, 0);
    double middle = values.least / 2 + values.most / 2;
    double half = fmax(values.most - middle, LEAST_SPAN / 2 * (chart->logarithmic ? 1 : fabs(middle)));
    double farthest = half * (1 + 2 * MOST_WIDENING);
    Extent shown = {fmax(fmin(bounds.least, middle - half), middle - farthest),
                    fmin(fmax(bounds.most, middle + half), middle + farthest)};
    Axis axis = axis_around(shown, chart->logarithmic, 0.08);
    return (Axis){axis.end, is_positive ? fmax(axis.start, 0) : axis.start, axis.logarithmic};
}

double axis_place(Axis axis, double value) {
    double start = to_scale(axis.logarithmic, axis.start), end = to_scale(axis.logarithmic, axis.end);
    return fmin(fmax((to_scale(axis.logarithmic, value) - start) / (end - start), 0), 1);
}

/* Tries 1, 2 and 5 times each power of ten, and then the powers alone. */
static size_t logarithmic_ticks(double least, double most, double ticks[MOST_ROUND_TICKS]) {
    static const double FACTORS[] = {1, 2, 5};
    size_t factors = most / least > 300 ? 1 : COUNT_OF(FACTORS), count = 0;
    double first = floor(log10(least));
    for (size_t i = 0; i < (size_t)2 * MOST_ROUND_TICKS && count < MOST_ROUND_TICKS; i++) {
        size_t power = i / factors;
        double value = FACTORS[i % factors] * pow(10, first + (double)power);
        if (value >= least && value <= most)
            ticks[count++] = value;
    }
    return count;
}

size_t axis_round_ticks(Axis axis, size_t wanted, bool whole, double ticks[MOST_ROUND_TICKS]) {
    double least = fmin(axis.start, axis.end), most = fmax(axis.start, axis.end);
    if (axis.logarithmic)
        return logarithmic_ticks(least, most, ticks);
    double exact = (most - least) / (double)wanted, power = pow(10, floor(log10(exact))), step = power;
    if (exact > 1.5 * power)
        step = exact > 3.3 * power ? 5 * power : 2 * power;
    if (exact > 7.5 * power)
        step = 10 * power;
    step = whole ? fmax(step, 1) : step;
    size_t count = 0;
    for (; count < MOST_ROUND_TICKS; count++) {
        ticks[count] = (ceil(least / step) + (double)count) * step;
        if (!(ticks[count] <= most))
            break;
    }
    return count;
}

double axis_label_shift(Axis axis, const ChartLabel *tick) {
    double place = axis_place(axis, tick->x);
    if ((double)utf8_count(tick->text) / 2 <= fmin(place, 1 - place) * NARROWEST_AXIS + MOST_OVERHANG)
        return 0.5;
    return place < 0.5 ? 0 : 1;
}

/* Where a label lies, in characters. */
static Extent label_extent(Axis axis, const ChartLabel *tick, double width) {
    double length = (double)utf8_count(tick->text);
    double start = axis_place(axis, tick->x) * width - length * axis_label_shift(axis, tick);
    return (Extent){start, start + length + LABEL_GAP};
}

void axis_fit_ticks(Axis axis, const ChartLabel *ticks, size_t count, double width, bool *shown) {
    /* The last tick goes first, since it is the newest version or the deepest context. */
    for (size_t turn = 0; turn < count; turn++) {
        size_t at = (turn + count - 1) % count;
        Extent own = label_extent(axis, &ticks[at], width);
        bool fits = true;
        for (size_t i = 0; i < count; i++) {
            Extent other = label_extent(axis, &ticks[i], width);
            fits &= !shown[i] || other.most <= own.least || own.most <= other.least;
        }
        shown[at] |= fits;
    }
}

bool axis_note_fits(const Chart *chart, size_t note, const bool *drawn) {
    Axis across = axis_across(chart), down = axis_down(chart);
    const ChartNote *own = &chart->notes[note];
    for (size_t i = 0; i < note; i++)
        if (drawn[i] &&
            fabs(axis_place(across, chart->notes[i].x) - axis_place(across, own->x)) < NOTE_SIZE &&
            fabs(axis_place(down, chart->notes[i].y) - axis_place(down, own->y)) < NOTE_SIZE)
            return false;
    return true;
}
