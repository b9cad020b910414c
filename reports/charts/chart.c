#include "reports/charts/chart.h"

#include <math.h>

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

void chart_add_point(Chart *chart, double x, double y, double low, double high) {
    if (isfinite(x) && isfinite(y))
        buf_printf(&chart->layers[chart->layer_count - 1].data, "%.9g %.6g %.6g %.6g\n", x, y,
                   isfinite(low) ? low : y, isfinite(high) ? high : y);
}

void chart_add_tick(Chart *chart, double x, const char *text) {
    for (size_t i = 0; i < chart->tick_count; i++)
        if (chart->ticks[i].x == x)
            return;
    *PUSH(chart->ticks, chart->tick_count) = (ChartLabel){x, .text = xstrdup(text)};
}

void chart_add_note(Chart *chart, double x, double y, char *text) {
    ChartNote *note = PUSH(chart->notes, chart->note_count);
    *note = (ChartNote){.x = x, .y = y};
    note->text = text;
}

static void free_labels(ChartLabel *labels, size_t count) {
    for (size_t i = 0; i < count; i++) {
        free(labels[i].text);
        free(labels[i].url);
    }
    free(labels);
}

void chart_clear_ticks(Chart *chart) {
    free_labels(chart->ticks, chart->tick_count);
    chart->ticks = NULL;
    chart->tick_count = 0;
}

void chart_free(Chart *chart) {
    if (!chart)
        return;
    for (size_t i = 0; i < chart->layer_count; i++) {
        free(chart->layers[i].title);
        buf_release(&chart->layers[i].data);
    }
    free_labels(chart->ticks, chart->tick_count);
    free_labels(chart->markers, chart->marker_count);
    for (size_t i = 0; i < chart->note_count; i++)
        free(chart->notes[i].text);
    void *owned[] = {chart->notes,   chart->layers, chart->title, chart->x_label,
                     chart->y_label, chart->svg,    chart->path,  chart};
    for (size_t i = 0; i < COUNT_OF(owned); i++)
        free(owned[i]);
}
