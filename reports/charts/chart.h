/* Describes charts as data, and draws them with gnuplot. Any text may come from a stranger, as a commit's
 * subject does, and is escaped. */
#pragma once

#include "common/util/buf.h"

/* How a layer draws its points, each of which has x, y, low and high. */
typedef enum {
    LAYER_LINE,
    LAYER_BAND, /* from low to high */
    LAYER_DOTS,
    LAYER_CURVE,  /* a line, with dots and intervals */
    LAYER_RANGES, /* at y, from x = low to x = high */
    LAYER_SHADES, /* over the whole height, from x = low to x = high */
} LayerKind;

typedef struct {
    LayerKind kind;
    char *title; /* NULL leaves it out of the key */
    Buf data;    /* a line for each point, as gnuplot reads it */
} Layer;

/* A text at some x. It is a tick of the axis, or a marker: a vertical line with a number. */
typedef struct {
    double x;
    char *text, *url;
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
    bool from_zero;   /* the y axis starts at 0 */
    bool steps_down;  /* the y axis counts steps, from the top down */
    bool logarithmic; /* the y axis is, so all values must be positive */
    Layer *layers;
    size_t layer_count;
    ChartLabel *ticks, *markers; /* with no ticks, gnuplot chooses */
    size_t tick_count, marker_count;
    ChartNote *notes;
    size_t note_count;
    char *svg;  /* set by charts_draw */
    char *path; /* set by charts_save */
} Chart;

/* The chart takes over `title`, and will free it. */
Chart *chart_new(char *title, const char *x_label, const char *y_label);
void chart_add_layer(Chart *chart, LayerKind kind, const char *title);
/* Adds the point to the latest layer, unless x or y is not finite. `low` and `high` may be NaN. */
void chart_add_point(Chart *chart, double x, double y, double low, double high);
void chart_add_tick(Chart *chart, double x, const char *text);
/* Takes over `text`. A note that would run into an earlier one is not drawn. */
void chart_add_note(Chart *chart, double x, double y, char *text);
void chart_clear_ticks(Chart *chart);
/* NULL is ignored. */
void chart_free(Chart *chart);

/* Sets each chart's `svg` to an element for an HTML page. The element follows the page's colours. */
bool charts_draw(Chart *const *charts, size_t count, Error *err);
/* Saves each chart, with its title, as a file in `folder`, and sets its `path`. `type` is "svg" or "png". */
bool charts_save(Chart *const *charts, size_t count, const char *folder, const char *type, Error *err);
