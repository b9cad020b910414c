#include "reports/charts/gnuplot_script.h"

#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "common/util/utf8.h"
#include "reports/charts/axis.h"

#define GREY "'#8c8c8c'"
enum { LONGEST_KEY = 38, LONGEST_TITLE = 90, AXIS_CHARACTERS = 60 };

/* Appends the text as a gnuplot string. Only single quotes keep a backquote from running a command, and there
 * is no reliable way to put a quote inside them. So each character that means something to gnuplot, to its
 * tick formats or to XML is replaced by one that looks alike. */
static void add_quoted(Buf *script, const char *text, size_t longest) {
    static const char *const ALIKE[][2] = {
        {"'", "\u2019"}, {"`", "\u2018"}, {"\"", "\u201D"}, {"\\", "\u2216"},      {"<", "\u2039"},
        {">", "\u203A"}, {"&", "\uFF06"}, {"%", "\uFE6A"},  {"\xEF\xBF\xBE", "?"}, {"\xEF\xBF\xBF", "?"}};
    Buf plain = {0};
    utf8_add_printable(&plain, text ? text : "", "");
    /* Names differ at either end, so a long one loses its middle. */
    if (plain.length > longest + 3) {
        char *tail = plain.data + utf8_valid_length(plain.data, plain.length - longest / 2),
             *cut = xprintf("%.*s...%s", (int)utf8_valid_length(plain.data, longest / 2), plain.data, tail);
        buf_clear(&plain);
        buf_puts(&plain, cut);
        free(cut);
    }
    buf_putc(script, '\'');
    for (const char *c = buf_text(&plain); *c;) {
        size_t row = 0;
        while (row < COUNT_OF(ALIKE) && !text_after(c, ALIKE[row][0]))
            row++;
        if (row < COUNT_OF(ALIKE)) {
            buf_puts(script, ALIKE[row][1]);
            c += strlen(ALIKE[row][0]);
        } else {
            buf_putc(script, *c++);
        }
    }
    buf_putc(script, '\'');
    buf_release(&plain);
}

static void add_setting(Buf *script, const char *name, const char *text) {
    buf_printf(script, "set %s ", name);
    add_quoted(script, text, LONGEST_TITLE);
    buf_putc(script, '\n');
}

/* The colours show on white and on black. Layers also differ in their dashes, dots and shading. */
static void add_plot(Buf *script, const Layer *layer, size_t number, size_t style) {
    static const char *const COLOURS[] = {"#2b83d6", "#d9730d", "#12a378", "#c45fa8", "#8c8c8c"};
    static const int DOTS[] = {7, 4, 9, 2, 12, 1};
    const char *colour = COLOURS[style % COUNT_OF(COLOURS)];
    int dot = DOTS[style % COUNT_OF(DOTS)];
    size_t dash = style % 4 + 1;
    buf_printf(script, "$d%zu ", number);
    switch (layer->kind) {
    case LAYER_LINE:
        buf_printf(script, "using 1:2 with lines lw 1.5 dt %zu", dash);
        break;
    case LAYER_BAND:
        buf_puts(script, "using 1:3:4 with filledcurves fs transparent solid 0.25 noborder");
        break;
    case LAYER_DOTS:
        buf_printf(script, "using 1:2 with points pt %d ps 0.5", dot);
        break;
    case LAYER_CURVE:
        buf_printf(script,
                   "using 1:2:3:4 with yerrorbars pt 0 lc '%s' notitle, $d%zu using 1:2 with linespoints lw "
                   "1.5 dt %zu pt %d ps 0.7",
                   colour, number, dash, dot);
        break;
    case LAYER_RANGES:
        buf_printf(script, "using 3:2:($4-$3):(0) with vectors heads size screen 0.008,90 lw %d dt %zu",
                   style ? 2 : 3, dash);
        break;
    case LAYER_SHADES:
        buf_printf(script,
                   "using 3:(0):3:4:(0):(1) axes x1y2 with boxxyerror fs transparent solid %g noborder",
                   number ? 0.15 : 0.5);
        break;
    }
    buf_printf(script, " lc '%s' title ", layer->kind == LAYER_SHADES ? "#8c8c8c" : colour);
    add_quoted(script, layer->title, LONGEST_KEY);
    buf_puts(script, ", ");
}

static void add_axes(Buf *script, const Chart *chart) {
    buf_puts(script, "reset\n"
                     "set border 3 lc " GREY "\n"
                     "set tics nomirror out scale 0.5 textcolor lt -1\n"
                     "set grid ytics lc " GREY " lw 0.3 dt 1\n"
                     "set key below left Left reverse samplen 2\n"
                     "set y2range [0:1]\n"
                     "set rmargin 4\n"
                     "set autoscale xfix\n"
                     "set format y '%g'\n");
    buf_puts(script, chart->from_zero ? "set offsets graph 0.02, graph 0.02, graph 0.05, 0\n"
                                      : "set offsets graph 0.02, graph 0.02, graph 0.05, graph 0.05\n");
    if (chart->from_zero)
        buf_puts(script, "set yrange [0:*]\n");
    else if (chart->steps_down)
        buf_puts(script, "set yrange [*:*] reverse\nset ytics 2\n");
    if (chart->logarithmic)
        buf_puts(script, "unset offsets\nset logscale y\n");
    if (chart->x_logarithmic)
        buf_puts(script, "unset offsets\nset logscale x\n");
    add_setting(script, "title offset 0,0.5", chart->title);
    add_setting(script, "xlabel offset 0,0.7", chart->x_label);
    add_setting(script, "ylabel", chart->y_label);
}

static void add_ticks(Buf *script, const Chart *chart) {
    bool *shown = xcalloc(chart->tick_count, sizeof *shown);
    axis_fit_ticks(axis_across(chart), chart->ticks, chart->tick_count, AXIS_CHARACTERS, shown);
    const char *before = "set xtics (";
    for (size_t i = 0; i < chart->tick_count; i++) {
        if (!shown[i])
            continue;
        buf_puts(script, before);
        add_quoted(script, chart->ticks[i].text, LONGEST_KEY);
        buf_printf(script, " %.9g", chart->ticks[i].x);
        before = ", ";
    }
    buf_puts(script, ")\n");
    free(shown);
}

static void add_markers(Buf *script, const Chart *chart) {
    for (size_t i = 0; i < chart->marker_count; i++) {
        const ChartLabel *marker = &chart->markers[i];
        buf_printf(script, "set arrow from %.9g, graph 0 to %.9g, graph 1 nohead lc %s dt %d\nset label ",
                   marker->x, marker->x, marker->dashed ? GREY : "'#d9730d'", marker->dashed ? 2 : 1);
        add_quoted(script, marker->text, LONGEST_KEY);
        buf_printf(script, " at %.9g, graph 1 center offset 0,0.6\n", marker->x);
    }
}

/* Each note stands above its point and to the left, so the x axis starts at 0 to leave it room. */
static void add_notes(Buf *script, const Chart *chart) {
    buf_printf(script, "set xrange [0:%.9g]\n", axis_across(chart).end);
    bool *drawn = xcalloc(chart->note_count, sizeof *drawn);
    for (size_t i = 0; i < chart->note_count; i++) {
        const ChartNote *note = &chart->notes[i];
        drawn[i] = axis_note_fits(chart, i, drawn);
        if (!drawn[i])
            continue;
        buf_puts(script, "set label ");
        add_quoted(script, note->text, LONGEST_KEY);
        buf_printf(script, " at %.9g, %.9g right front offset -0.2,0.4\n", note->x, note->y);
    }
    free(drawn);
}

static void add_data(Buf *script, const Layer *layer, size_t number) {
    buf_printf(script, "$d%zu << END\n", number);
    for (size_t i = 0; i < layer->count; i++) {
        const ChartPoint *point = &layer->points[i];
        buf_printf(script, "%.9g %.6g %.6g %.6g\n", point->x, point->y, point->low, point->high);
    }
    buf_puts(script, "END\n");
}

void gnuplot_script_add(Buf *script, const Chart *chart, size_t number) {
    /* A plot without points would make gnuplot stop with an error. */
    if (!chart_has_points(chart))
        return;
    for (size_t i = 0; i < chart->layer_count; i++)
        add_data(script, &chart->layers[i], i);
    add_axes(script, chart);
    if (chart->tick_count)
        add_ticks(script, chart);
    add_markers(script, chart);
    if (chart->note_count)
        add_notes(script, chart);
    buf_printf(script, "set output '%zu'\nplot ", number);
    for (size_t i = 0; i < chart->layer_count; i++)
        if (chart->layers[i].count)
            add_plot(script, &chart->layers[i], i, chart_style_of(chart, &chart->layers[i]));
    buf_puts(script, "\nunset output\n");
}
