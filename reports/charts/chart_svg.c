#include "reports/charts/chart_svg.h"

#include <math.h>

#include "common/formats/xml.h"
#include "common/util/alloc.h"
#include "common/util/utf8.h"
#include "reports/charts/axis.h"

/* Lines are drawn on a square grid of this size, which is then stretched. */
enum { GRID = 2000, STYLES = 6, MOST_DOTS_ON_A_LINE = 60 };

typedef struct {
    const Chart *chart;
    Axis across, down;
    Buf *out;
} Drawing;

static double x_pct(const Drawing *drawing, double x) {
    return 100 * axis_place(drawing->across, x);
}

static double y_pct(const Drawing *drawing, double y) {
    return 100 * axis_place(drawing->down, y);
}

static size_t style_of(const Chart *chart, const Layer *layer) {
    return chart_style_of(chart, layer) % STYLES;
}

/* Each style has a shape of its own, so that colour is not needed to tell them apart. */
static void write_dot(Buf *out, size_t style, double x, double y) {
    static const char *const SHAPES[STYLES] = {"M-3.5 0a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0",
                                               "M-3.5-3.5h7v7h-7z",
                                               "M0-5L4.5 3.5h-9z",
                                               "M0-5L5 0L0 5L-5 0z",
                                               "M0 5L4.5-3.5h-9z",
                                               "M-1.5-5h3v3.5H5v3H1.5V5h-3V1.5H-5v-3h3.5z"};
    buf_printf(out, "<svg x=\"%.2f%%\" y=\"%.1f%%\"><path class=\"dot\" d=\"%s\"/></svg>", x, y,
               SHAPES[style]);
}

static void add_vertex(const Drawing *drawing, char command, double x, double y) {
    buf_printf(drawing->out, "%c%.0f %.0f", command, GRID * axis_place(drawing->across, x),
               GRID * axis_place(drawing->down, y));
}

static void open_path(Buf *out, const char *class) {
    buf_printf(out, "<svg viewBox=\"0 0 %d %d\" preserveAspectRatio=\"none\"><path class=\"%s\" d=\"", GRID,
               GRID, class);
}

static void close_path(Buf *out) {
    buf_puts(out, "\"/></svg>");
}

static void write_line(const Drawing *drawing, const Layer *layer) {
    open_path(drawing->out, "line");
    for (size_t i = 0; i < layer->count; i++)
        add_vertex(drawing, i ? ' ' : 'M', layer->points[i].x, layer->points[i].y);
    close_path(drawing->out);
}

static void write_band(const Drawing *drawing, const Layer *layer) {
    open_path(drawing->out, "band");
    for (size_t i = 0; i < layer->count; i++)
        add_vertex(drawing, i ? ' ' : 'M', layer->points[i].x, layer->points[i].high);
    for (size_t i = layer->count; i--;)
        add_vertex(drawing, ' ', layer->points[i].x, layer->points[i].low);
    close_path(drawing->out);
}

/* A stroke for each point, from its `low` to its `high`. */
static void write_strokes(const Drawing *drawing, const Layer *layer) {
    bool lies = layer->kind == LAYER_RANGES;
    open_path(drawing->out, lies ? "range" : "interval");
    for (const ChartPoint *point = layer->points; point < layer->points + layer->count; point++) {
        add_vertex(drawing, 'M', lies ? point->low : point->x, lies ? point->y : point->low);
        add_vertex(drawing, ' ', lies ? point->high : point->x, lies ? point->y : point->high);
    }
    close_path(drawing->out);
}

static void write_dots(const Drawing *drawing, const Layer *layer) {
    for (const ChartPoint *point = layer->points; point < layer->points + layer->count; point++)
        write_dot(drawing->out, style_of(drawing->chart, layer), x_pct(drawing, point->x),
                  y_pct(drawing, point->y));
}

/* The first layer of shades is the darker. */
static const char *shade_class(const Chart *chart, const Layer *layer) {
    return layer == chart->layers ? "shade first" : "shade";
}

static void write_shades(const Drawing *drawing, const Layer *layer) {
    for (const ChartPoint *point = layer->points; point < layer->points + layer->count; point++) {
        double from = x_pct(drawing, point->low), to = x_pct(drawing, point->high);
        buf_printf(drawing->out, "<rect class=\"%s\" x=\"%.2f%%\" width=\"%.2f%%\" height=\"100%%\"/>",
                   shade_class(drawing->chart, layer), from, fmax(to - from, 0));
    }
}

static void write_layer(const Drawing *drawing, const Layer *layer) {
    LayerKind kind = layer->kind;
    /* A line whose points can be told apart, and have something to say, shows where they are. */
    bool is_sparse = kind == LAYER_LINE && layer->count <= MOST_DOTS_ON_A_LINE && layer->points->tip.label;
    buf_printf(drawing->out, "<g class=\"s%zu\">", style_of(drawing->chart, layer));
    if (kind == LAYER_SHADES)
        write_shades(drawing, layer);
    if (kind == LAYER_BAND)
        write_band(drawing, layer);
    if (kind == LAYER_CURVE || kind == LAYER_RANGES)
        write_strokes(drawing, layer);
    if (kind == LAYER_CURVE || kind == LAYER_LINE)
        write_line(drawing, layer);
    if (kind == LAYER_CURVE || kind == LAYER_DOTS || is_sparse)
        write_dots(drawing, layer);
    buf_puts(drawing->out, "</g>\n");
}

static void write_y_axis(const Drawing *drawing) {
    double ticks[MOST_ROUND_TICKS];
    size_t count = axis_round_ticks(drawing->down, 4, drawing->chart->steps_down, ticks);
    for (size_t i = 0; i < count; i++) {
        double y = y_pct(drawing, ticks[i]);
        bool in_thousands = fmax(drawing->down.start, drawing->down.end) >= 1e5 && ticks[i] != 0;
        buf_printf(drawing->out,
                   "<line class=\"grid\" x2=\"100%%\" y1=\"%.1f%%\" y2=\"%.1f%%\"/>"
                   "<text class=\"y\" x=\"-8\" y=\"%.1f%%\">%g%s</text>",
                   y, y, y, ticks[i] / (in_thousands ? 1000 : 1) + 0.0, in_thousands ? "k" : "");
    }
}

/* A tick's class says how wide the plot must be for it to show. */
static void write_ticks(const Drawing *drawing, const ChartLabel *ticks, size_t count) {
    static const double CHARACTERS[] = {NARROWEST_AXIS, 66, 120};
    bool *shown = xcalloc(2 * count, sizeof *shown), *written = shown + count;
    for (size_t tier = 0; tier < COUNT_OF(CHARACTERS); tier++) {
        axis_fit_ticks(drawing->across, ticks, count, CHARACTERS[tier], shown);
        for (size_t i = 0; i < count; i++) {
            if (!shown[i] || written[i])
                continue;
            double x = x_pct(drawing, ticks[i].x), shift = axis_label_shift(drawing->across, &ticks[i]);
            buf_printf(
                drawing->out,
                "<svg class=\"x tier%zu%s%s\" x=\"%.2f%%\" y=\"100%%\"><line y2=\"5\"/><text y=\"18\">", tier,
                shift == 0 ? " start" : "", shift == 1 ? " end" : "", x);
            xml_add_text(drawing->out, ticks[i].text);
            buf_puts(drawing->out, "</text></svg>");
            written[i] = true;
        }
    }
    free(shown);
}

static void write_x_axis(const Drawing *drawing) {
    const Chart *chart = drawing->chart;
    buf_puts(drawing->out, "<line class=\"axis\" x2=\"100%\" y1=\"100%\" y2=\"100%\"/>");
    if (chart->tick_count) {
        write_ticks(drawing, chart->ticks, chart->tick_count);
        return;
    }
    double values[MOST_ROUND_TICKS];
    ChartLabel ticks[MOST_ROUND_TICKS] = {0};
    size_t count = axis_round_ticks(drawing->across, 6, drawing->across.end > 2, values);
    for (size_t i = 0; i < count; i++)
        ticks[i] = (ChartLabel){values[i], .text = xprintf("%g", values[i] + 0.0)};
    write_ticks(drawing, ticks, count);
    for (size_t i = 0; i < count; i++)
        free(ticks[i].text);
}

/* The number of a marker that follows another closely stands lower. */
static void write_markers(const Drawing *drawing) {
    const Chart *chart = drawing->chart;
    bool is_low = false;
    for (const ChartLabel *marker = chart->markers; marker < chart->markers + chart->marker_count; marker++) {
        double x = x_pct(drawing, marker->x);
        is_low = !is_low && marker > chart->markers && x - x_pct(drawing, marker[-1].x) < 7;
        buf_printf(drawing->out, "<svg class=\"marker%s\" x=\"%.2f%%\"><line y2=\"100%%\"/>",
                   marker->dashed ? " dashed" : "", x);
        if (*marker->text) {
            buf_printf(drawing->out, "<circle cy=\"%d\" r=\"9\"/><text y=\"%d\">", is_low ? 20 : 0,
                       is_low ? 20 : 0);
            xml_add_text(drawing->out, marker->text);
            buf_puts(drawing->out, "</text>");
        }
        buf_puts(drawing->out, "</svg>");
    }
}

static void write_notes(const Drawing *drawing) {
    const Chart *chart = drawing->chart;
    bool *drawn = xcalloc(chart->note_count + 1, sizeof *drawn);
    for (size_t i = 0; i < chart->note_count; i++) {
        drawn[i] = axis_note_fits(chart, i, drawn);
        if (!drawn[i])
            continue;
        buf_printf(drawing->out, "<text class=\"note\" x=\"%.2f%%\" y=\"%.1f%%\" dx=\"-6\" dy=\"-7\">",
                   x_pct(drawing, chart->notes[i].x), y_pct(drawing, chart->notes[i].y));
        xml_add_text(drawing->out, chart->notes[i].text);
        buf_puts(drawing->out, "</text>");
    }
    free(drawn);
}

static void write_key(const Chart *chart, Buf *out) {
    buf_puts(out, "<div class=\"key\"><span class=\"unit\">");
    xml_add_text(out, chart->y_label);
    buf_puts(out, "</span>");
    for (const Layer *layer = chart->layers; layer < chart->layers + chart->layer_count; layer++) {
        if (!layer->title || !layer->count)
            continue;
        size_t style = style_of(chart, layer);
        bool is_shade = layer->kind == LAYER_SHADES;
        buf_printf(out, "<span class=\"s%zu\"><svg aria-hidden=\"true\">", style);
        if (is_shade)
            buf_printf(out, "<rect class=\"%s\" width=\"100%%\" height=\"100%%\"/>",
                       shade_class(chart, layer));
        else if (layer->kind != LAYER_DOTS)
            buf_printf(out, "<path class=\"%s\" d=\"M0 6h28\"/>",
                       layer->kind == LAYER_RANGES ? "range" : "line");
        if (layer->kind == LAYER_DOTS || layer->kind == LAYER_CURVE)
            write_dot(out, style, 50, 50);
        buf_puts(out, "</svg>");
        xml_add_text(out, layer->title);
        buf_puts(out, "</span>");
    }
    buf_puts(out, "</div>");
}

static size_t label_number(StringTable *labels, const PointTip *tip) {
    Buf text = {0};
    utf8_add_printable(&text, tip->label, "");
    buf_putc(&text, '\n');
    utf8_add_printable(&text, tip->detail ? tip->detail : "", "");
    size_t number = string_table_add(labels, text.data);
    buf_release(&text);
    return number;
}

static void write_tips(const Drawing *drawing, StringTable *labels) {
    const Chart *chart = drawing->chart;
    for (const Layer *layer = chart->layers; layer < chart->layers + chart->layer_count; layer++)
        for (size_t i = 0; i < layer->count; i++) {
            const ChartPoint *point = &layer->points[i];
            if (!point->tip.label)
                continue;
            buf_printf(drawing->out, "%.2f %.1f %zu %zu ", x_pct(drawing, point->x), y_pct(drawing, point->y),
                       style_of(chart, layer), label_number(labels, &point->tip));
            xml_add_text(drawing->out, point->tip.value);
            buf_putc(drawing->out, '\n');
        }
}

void chart_svg_write(const Chart *chart, StringTable *labels, Buf *out) {
    Drawing drawing = {chart, axis_across(chart), axis_down(chart), out};
    write_key(chart, out);
    buf_puts(out, "<div class=\"plot\" data-points=\"");
    write_tips(&drawing, labels);
    buf_puts(out, "\"><svg role=\"img\" aria-label=\"");
    xml_add_text(out, chart->title);
    buf_puts(out, "\">");
    write_y_axis(&drawing);
    write_x_axis(&drawing);
    for (const Layer *layer = chart->layers; layer < chart->layers + chart->layer_count; layer++)
        if (layer->count)
            write_layer(&drawing, layer);
    write_markers(&drawing);
    write_notes(&drawing);
    buf_puts(out, "</svg></div><div class=\"x-label\">");
    xml_add_text(out, chart->x_label);
    buf_puts(out, "</div>");
}
