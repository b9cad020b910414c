#include "reports/charts/miniature.h"

#include <math.h>

#include "common/util/alloc.h"
#include "common/util/buf.h"

enum { WIDTH = 96, HEIGHT = 20, MARGIN = 4, NO_CHANGE_AT = 24 };
/* The scale reaches at least this far, so that noise looks small. */
#define LEAST_WIDEST_PCT 20.0

static void open_drawing(Buf *svg) {
    buf_printf(svg, "<svg class=\"miniature\" aria-hidden=\"true\" viewBox=\"0 0 %d %d\">", WIDTH, HEIGHT);
}

char *miniature_line(const double *heights, size_t count) {
    Buf svg = {0};
    open_drawing(&svg);
    buf_puts(&svg, "<path d=\"");
    for (size_t i = 0; i < count; i++)
        buf_printf(&svg, "%c%.0f %.1f", i ? ' ' : 'M',
                   count > 1 ? MARGIN + (WIDTH - 2.0 * MARGIN) * (double)i / (double)(count - 1)
                             : WIDTH - MARGIN,
                   2 + (HEIGHT - 4) * (1 - heights[i]));
    buf_printf(&svg, "\"/><circle cx=\"%d\" cy=\"%.1f\" r=\"2\"/></svg>", WIDTH - MARGIN,
               2 + (HEIGHT - 4) * (1 - heights[count - 1]));
    return buf_take(&svg);
}

/* The scale is logarithmic, so that half as fast and twice as fast are equally far from no change. */
static double place_of(double pct, double widest_pct) {
    double share = log1p(fmax(pct, -99.9) / 100) / log1p(fmax(1.3 * widest_pct, LEAST_WIDEST_PCT) / 100);
    return fmin(fmax(NO_CHANGE_AT + share * (WIDTH - MARGIN - NO_CHANGE_AT), MARGIN), WIDTH - MARGIN);
}

char *miniature_interval(Slowdown slowdown, double widest_pct) {
    if (!isfinite(slowdown.pct))
        return NULL;
    Buf svg = {0};
    open_drawing(&svg);
    buf_printf(&svg, "<path class=\"zero\" d=\"M%d 0v%d\"/>", NO_CHANGE_AT, HEIGHT);
    if (!isnan(slowdown.low) && !isnan(slowdown.high))
        buf_printf(&svg, "<path d=\"M%.1f %dH%.1f\"/>", place_of(slowdown.low, widest_pct), HEIGHT / 2,
                   place_of(slowdown.high, widest_pct));
    buf_printf(&svg, "<circle cx=\"%.1f\" cy=\"%d\" r=\"3.5\"/></svg>", place_of(slowdown.pct, widest_pct),
               HEIGHT / 2);
    return buf_take(&svg);
}
