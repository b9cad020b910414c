#include "results/stats/summary/depth_curve.h"

#include <math.h>

#include "common/util/alloc.h"
#include "suites/workload/long_context.h"

/* The depths are measured minutes apart, and a shared machine drifts by 20% in that time. */
#define BREAK_FACTOR 1.5
/* That drift can also flatten the line, so it is taken to rise by at least this factor to the next depth. */
#define LEAST_GROWTH 1.3

/* A token's time in seconds, with its interval. Without one, its ends are NaN, and it proves no break. */
typedef struct {
    double depth, time, low, high;
} Point;

static int by_depth(const void *a, const void *b) {
    double first = ((const Point *)a)->depth, second = ((const Point *)b)->depth;
    return (first > second) - (first < second);
}

static Point *collect_points(const Run *run, size_t target_index, Metric metric, size_t *count) {
    Point *points = NULL;
    *count = 0;
    for (const Measurement *each = run->measurements; each < run->measurements + run->measurement_count;
         each++)
        for (const Result *result = each->results; result < each->results + each->result_count; result++) {
            const Estimate *rate = &result->figures[metric];
            size_t depth = long_context_depth(&each->spec);
            if (!each->complete || !depth || result->target_index != target_index || rate->absent)
                continue;
            *PUSH(points, *count) = (Point){(double)depth, 1 / rate->value, 1 / rate->high, 1 / rate->low};
        }
    if (points)
        qsort(points, *count, sizeof *points, by_depth);
    return points;
}

/* The time at `depth` on the line from `earlier` to `later`, which never falls. */
static double extend(Point earlier, Point later, double depth) {
    double slope = fmax((later.time - earlier.time) / (later.depth - earlier.depth), 0);
    return later.time + slope * (depth - later.depth);
}

DepthCurve depth_curve(const Run *run, size_t target_index, Metric metric) {
    DepthCurve curve = {0};
    Point *points = collect_points(run, target_index, metric, &curve.depths);
    for (size_t i = 1; i < curve.depths && !curve.is_sure; i++) {
        /* The steepest line that attention can give is the one through the origin. */
        Point later = points[i - 1], point = points[i];
        double steepest = extend((Point){0}, later, point.depth);
        double expected = i > 1 ? fmin(extend(points[i - 2], later, point.depth), steepest) : steepest;
        double limit = BREAK_FACTOR * fmax(expected, LEAST_GROWTH * later.time);
        bool is_sure = point.low > limit && point.low > later.high;
        if (is_sure || (point.time > limit && !curve.breaks_at))
            curve = (DepthCurve){.depths = curve.depths,
                                 .last_sound = (size_t)later.depth,
                                 .breaks_at = (size_t)point.depth,
                                 .is_sure = is_sure,
                                 .value = 1 / point.time,
                                 .expected = 1 / expected};
    }
    curve.deepest = curve.depths ? (size_t)points[curve.depths - 1].depth : 0;
    free(points);
    return curve;
}
