/* A series' shape in a table's cell: as bars of text, and as a line for HTML. */
#include <math.h>

#include "common/util/alloc.h"
#include "reports/charts/miniature.h"
#include "reports/history/report.h"
#include "results/stats/basic/interval.h"

enum { MOST_BARS = 20 };
/* A sparkline's height stands for at least this fraction of its level, so that noise looks flat. */
#define LEAST_SPAN 0.15

size_t series_median_point(const Series *series, size_t first, size_t end) {
    size_t count = end - first, median = first;
    double *values = xcalloc(count, sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = series->points[first + i].value;
    double middle = quantile_of(values, count, 0.5);
    for (size_t i = first; i < end; i++)
        if (fabs(series->points[i].value - middle) < fabs(series->points[median].value - middle))
            median = i;
    free(values);
    return median;
}

/* Sets each bar's height, from 0 to 1, and returns their number. */
static size_t find_heights(const Series *series, double heights[MOST_BARS]) {
    size_t points = series->end - series->first, count = MIN(points, MOST_BARS);
    double low = INFINITY, high = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        size_t from = i * points / count, end = (i + 1) * points / count;
        /* A bar for only one or two points takes in their neighbours, so that a lone outlier does not set the
         * scale. The bars at the ends have a neighbour on only one side, and stay as they are. */
        if (points > 5 && end - from < 3 && from && end < points) {
            from--;
            end++;
        }
        heights[i] =
            series_figure(series, series_median_point(series, series->first + from, series->first + end));
        low = fmin(low, heights[i]);
        high = fmax(high, heights[i]);
    }
    double span = fmax(high - low, LEAST_SPAN * fabs(high));
    for (size_t i = 0; i < count; i++) {
        double from_middle = (heights[i] - low / 2 - high / 2) / span;
        heights[i] = isfinite(from_middle) ? 0.5 + from_middle : 0.5;
    }
    return count;
}

void page_add_sparkline(Page *page, const Series *series, Tone tone) {
    static const char *const BARS[] = {"\u2581", "\u2582", "\u2583", "\u2584",
                                       "\u2585", "\u2586", "\u2587", "\u2588"};
    double heights[MOST_BARS] = {0};
    size_t count = find_heights(series, heights);
    Buf text = {0};
    for (size_t i = 0; i < count; i++)
        buf_puts(&text, BARS[(size_t)fmin(fmax(8 * heights[i], 0), 7)]);
    strings_adopt(&page->blocks[page->block_count - 1].cells, buf_take(&text));
    *page_mark_cell(page) = (CellMarkup){CELL_DRAWING, tone, miniature_line(heights, count), NULL};
}
