#include "reports/charts/chart.h"

#include <math.h>
#include <string.h>

#include "common/util/alloc.h"

Chart *chart_new(char *title, const char *x_label, const char *y_label) {
    Chart *chart = xcalloc(1, sizeof *chart);
    chart->title = title;
    chart->x_label = xstrdup(x_label);
    chart->y_label = xstrdup(y_label);
    return chart;
}

void chart_add_layer(Chart *chart, LayerKind kind, const char *title) {
    *PUSH(chart->layers, chart->layer_count) = (Layer){kind, .title = xstrdup(title)};
}

static void tip_release(PointTip *tip) {
    free(tip->label);
    free(tip->detail);
    free(tip->value);
}

void chart_add_point(Chart *chart, ChartPoint point) {
    Layer *layer = &chart->layers[chart->layer_count - 1];
    point.low = isfinite(point.low) ? point.low : point.y;
    point.high = isfinite(point.high) ? point.high : point.y;
    if (isfinite(point.x) && isfinite(point.y))
        *PUSH(layer->points, layer->count) = point;
    else
        tip_release(&point.tip);
}

void chart_add_tick(Chart *chart, double x, const char *text) {
    size_t at = 0;
    while (at < chart->tick_count && chart->ticks[at].x < x)
        at++;
    if (at < chart->tick_count && chart->ticks[at].x == x)
        return;
    (void)PUSH(chart->ticks, chart->tick_count);
    memmove(chart->ticks + at + 1, chart->ticks + at, (chart->tick_count - 1 - at) * sizeof *chart->ticks);
    chart->ticks[at] = (ChartLabel){x, .text = xstrdup(text)};
}

void chart_add_note(Chart *chart, double x, double y, char *text) {
    ChartNote *note = PUSH(chart->notes, chart->note_count);
    *note = (ChartNote){.x = x, .y = y};
    note->text = text;
}

static void free_labels(ChartLabel *labels, size_t count) {
    for (size_t i = 0; i < count; i++)
        free(labels[i].text);
    free(labels);
}

bool chart_has_points(const Chart *chart) {
    for (size_t i = 0; i < chart->layer_count; i++)
        if (chart->layers[i].count && chart->layers[i].kind != LAYER_SHADES)
            return true;
    return false;
}

size_t chart_style_of(const Chart *chart, const Layer *layer) {
    size_t style = 0;
    for (const Layer *earlier = chart->layers; earlier < layer; earlier++)
        style += earlier->kind != LAYER_BAND && earlier->kind != LAYER_SHADES;
    return style;
}

void chart_free(Chart *chart) {
    if (!chart)
        return;
    for (size_t i = 0; i < chart->layer_count; i++) {
        for (size_t j = 0; j < chart->layers[i].count; j++)
            tip_release(&chart->layers[i].points[j].tip);
        free(chart->layers[i].points);
        free(chart->layers[i].title);
    }
    free_labels(chart->ticks, chart->tick_count);
    free_labels(chart->markers, chart->marker_count);
    for (size_t i = 0; i < chart->note_count; i++)
        free(chart->notes[i].text);
    void *owned[] = {chart->notes,   chart->layers, chart->title, chart->x_label,
                     chart->y_label, chart->path,   chart};
    for (size_t i = 0; i < COUNT_OF(owned); i++)
        free(owned[i]);
}
