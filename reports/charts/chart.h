/* Charts as data, and drawing them with gnuplot. Every text may be a stranger's. */
#pragma once

#include "common/util/buf.h"

/* What a layer draws of its points' x, y, low and high. */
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
    Buf data;
} Layer;

/* A text at an x: a tick of the axis, or the number on a vertical line. */
typedef struct {
    double x;
    char *text, *url;
    bool dashed;
} ChartLabel;

/* It owns its texts. */
typedef struct {
    char *title, *x_label, *y_label;
    bool from_zero, steps_down; /* the last numbers whole rows from the top */
    Layer *layers;
    size_t layer_count;
    ChartLabel *ticks, *markers; /* with no ticks, gnuplot chooses */
    size_t tick_count, marker_count;
    char *svg, *path; /* once it is drawn, and saved */
} Chart;

/* Takes `title`. */
Chart *chart_new(char *title, const char *x_label, const char *y_label);
void chart_add_layer(Chart *chart, LayerKind kind, const char *title);
/* To the latest layer. */
void chart_add_point(Chart *chart, double x, double y, double low, double high);
void chart_add_tick(Chart *chart, double x, const char *text);
/* NULL is ignored. */
void chart_free(Chart *chart);

/* Gives each its `svg`, as an element for a page whose colours it follows. */
bool charts_draw(Chart *const *charts, size_t count, Error *err);
/* Saves each in `folder`, with its title, as "svg" or "png", and gives it its `path`. */
bool charts_save(Chart *const *charts, size_t count, const char *folder, const char *type, Error *err);
