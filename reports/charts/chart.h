/* Describes charts as data. chart_svg.h draws one for an HTML page, and charts_save has gnuplot draw them as
 * files. Any text may come from a stranger, as a commit's subject does, and is escaped. */
#pragma once

#include "common/util/buf.h"

/* How a layer draws its points. */
typedef enum {
    LAYER_LINE,
    LAYER_BAND, /* from low to high, in the colour of the layer after it */
    LAYER_DOTS,
    LAYER_CURVE,  /* a line, with dots and intervals */
    LAYER_RANGES, /* at y, from x = low to x = high */
    LAYER_SHADES, /* over the whole height, from x = low to x = high */
} LayerKind;

/* What a page says when the reader points at a point. */
typedef struct {
    char *label;  /* where the point is, such as a commit; NULL if there is nothing to say */
    char *detail; /* more about that; may be NULL */
    char *value;  /* with its unit */
} PointTip;

typedef struct {
    double x, y, low, high; /* all finite */
    PointTip tip;
} ChartPoint;

typedef struct {
    LayerKind kind;
    char *title; /* NULL leaves it out of the key */
    ChartPoint *points;
    size_t count;
} Layer;

/* A text at some x. It is a tick of the axis, or a marker: a vertical line with a number. */
typedef struct {
    double x;
    char *text;
    bool dashed;
} ChartLabel;

/* A text beside a point. */
typedef struct {
    double x, y;
    char *text;
} ChartNote;

/* Values whose largest is over this many times their smallest are best shown on a logarithmic axis. */
#define LOGARITHMIC_SPAN 10.0

/* A chart owns its texts. */
typedef struct {
    char *title, *x_label, *y_label;
    bool from_zero;     /* the y axis starts at 0 */
    bool steps_down;    /* the y axis counts steps, from the top down */
    bool logarithmic;   /* the y axis is, so all values must be positive */
    bool x_logarithmic; /* the same for the x axis, which must then have ticks */
    bool is_wide;       /* a page gives it the whole width */
    Layer *layers;
    size_t layer_count;
    /* In rising order. Ticks that would run into each other are left out, and with none the axis gets round
     * numbers. */
    ChartLabel *ticks, *markers;
    size_t tick_count, marker_count;
    ChartNote *notes;
    size_t note_count;
    char *path; /* set by charts_save */
} Chart;

/* The chart takes over `title`, and will free it. */
Chart *chart_new(char *title, const char *x_label, const char *y_label);
void chart_add_layer(Chart *chart, LayerKind kind, const char *title);
/* Adds the point to the latest layer, unless x or y is not finite. `low` and `high` may be NaN. It takes over
 * the tip's texts. */
void chart_add_point(Chart *chart, ChartPoint point);
/* Ticks may be added in any order, and a second one at the same x is ignored. */
void chart_add_tick(Chart *chart, double x, const char *text);
/* Takes over `text`. A note that would run into an earlier one is not drawn. */
void chart_add_note(Chart *chart, double x, double y, char *text);
/* Whether there is anything to draw. */
bool chart_has_points(const Chart *chart);
/* The number of the layer's colour, dashes and dots. */
size_t chart_style_of(const Chart *chart, const Layer *layer);
/* NULL is ignored. */
void chart_free(Chart *chart);

/* Saves each chart, with its title, as a file in `folder`, and sets its `path`. `type` is "svg" or "png". */
bool charts_save(Chart *const *charts, size_t count, const char *folder, const char *type, Error *err);
