/* Charts, drawn by one run of gnuplot in a folder of its own. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/child.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/base/utf8.h"
#include "reports/chart.h"
#include "reports/xml.h"

/* A character of private use, which stands before the number of a mark that is to become a link. */
#define LINK_SIGN "\uE000"
#define GREY "'#8c8c8c'"
enum { LONGEST_KEY = 38, LONGEST_TITLE = 90, LARGEST_CHART = 64 << 20 };

/* Only single quotes keep a backquote from running a command, and they cannot be trusted to hold a quote. So
 * what means something to gnuplot, to its tick formats or to XML becomes a character that looks alike. */
static void add_quoted(Buf *script, const char *text, size_t longest) {
    static const char *const ALIKE[][2] = {{"'", "\u2019"},       {"`", "\u2018"},      {"\"", "\u201D"},
                                           {"\\", "\u2216"},      {"<", "\u2039"},      {">", "\u203A"},
                                           {"&", "\uFF06"},       {"%", "\uFE6A"},      {LINK_SIGN, "?"},
                                           {"\xEF\xBF\xBE", "?"}, {"\xEF\xBF\xBF", "?"}};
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
        buf_add(script, row < COUNT_OF(ALIKE) ? ALIKE[row][1] : c,
                row < COUNT_OF(ALIKE) ? strlen(ALIKE[row][1]) : 1);
        c += row < COUNT_OF(ALIKE) ? strlen(ALIKE[row][0]) : 1;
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

static void add_axes(Buf *script, const Chart *chart, bool inline_) {
    buf_puts(script,
             "reset\nset border 3 lc " GREY
             "\nset tics nomirror out scale 0.5 textcolor lt -1\nset grid ytics lc " GREY " lw 0.3 dt 1\n"
             "set key below left Left reverse samplen 2\nset y2range [0:1]\nset rmargin 4\nset "
             "autoscale xfix\nset format y '%g'\n");
    buf_puts(script, chart->from_zero ? "set offsets graph 0.02, graph 0.02, graph 0.05, 0\n"
                                      : "set offsets graph 0.02, graph 0.02, graph 0.05, graph 0.05\n");
    buf_puts(script, chart->from_zero    ? "set yrange [0:*]\n"
                     : chart->steps_down ? "set yrange [*:*] reverse\nset ytics 2\n"
                                         : "");
    if (!inline_)
        add_setting(script, "title offset 0,0.5", chart->title);
    else if (chart->mark_count)
        buf_puts(script, "set tmargin 1.5\n");
    add_setting(script, "xlabel offset 0,0.7", chart->x_label);
    add_setting(script, "ylabel", chart->y_label);
    for (size_t i = 0; i < chart->tick_count; i++) {
        buf_puts(script, i ? ", " : "set xtics (");
        add_quoted(script, chart->ticks[i].text, 10);
        buf_printf(script, " %.9g%s", chart->ticks[i].x, i + 1 < chart->tick_count ? "" : ")\n");
    }
    for (size_t i = 0; i < chart->mark_count; i++) {
        const ChartLabel *mark = &chart->marks[i];
        buf_printf(script, "set arrow from %.9g, graph 0 to %.9g, graph 1 nohead lc %s dt %d\nset label ",
                   mark->x, mark->x, mark->dashed ? GREY : "'#d9730d'", mark->dashed ? 2 : 1);
        if (inline_)
            buf_printf(script, "'" LINK_SIGN "%zu'", i);
        else
            add_quoted(script, mark->text, LONGEST_KEY);
        buf_printf(script, " at %.9g, graph 1 center offset 0,0.6\n", mark->x);
    }
}

/* With no point to draw, gnuplot would stop. */
static void add_chart(Buf *script, const Chart *chart, size_t number, bool inline_) {
    bool any = false;
    for (size_t i = 0; i < chart->layer_count; i++) {
        any |= chart->layers[i].data.length && chart->layers[i].kind != LAYER_SHADES;
        buf_printf(script, "$d%zu << END\n%sEND\n", i, buf_text(&chart->layers[i].data));
    }
    if (!any)
        return;
    add_axes(script, chart, inline_);
    buf_printf(script, "set output '%zu'\nplot ", number);
    for (size_t i = 0, style = 0; i < chart->layer_count; i++) {
        const Layer *layer = &chart->layers[i];
        if (layer->data.length)
            add_plot(script, layer, i, style);
        style += layer->kind != LAYER_BAND && layer->kind != LAYER_SHADES;
    }
    buf_puts(script, "\nunset output\n");
}

/* Passes each drawing to `take`. `terminal` is gnuplot's, or NULL for charts within a page. */
static bool run_gnuplot(Chart *const *charts, size_t count, const char *terminal,
                        bool (*take)(Chart *, const Buf *, Error *), Error *err) {
    char *folder = path_join(text_env("TMPDIR") ? text_env("TMPDIR") : "/tmp", "tokpace-XXXXXX");
    bool ok = mkdtemp(folder) || FAIL_ERRNO(err, "cannot make %s", folder);
    char *path = path_join(folder, "script");
    Buf script = {0}, output = {0};
    buf_printf(&script, "set encoding utf8\n%s\n",
               terminal ? terminal : "set terminal svg size 440,270 dynamic noenhanced font 'sans-serif,13'");
    for (size_t i = 0; i < count; i++)
        add_chart(&script, charts[i], i, !terminal);
    ok = ok &&
         (child_capture("command -v gnuplot", NULL, &output) ||
          FAIL(err, "gnuplot is not installed; on Debian and Ubuntu its package is gnuplot-nox")) &&
         file_write(path, script.data, err) &&
         (child_capture("gnuplot -d script >log 2>&1 || { tail -n 3 log; false; }", folder, &output) ||
          FAIL(err, "gnuplot failed: %s", buf_text(&output)));
    for (size_t i = 0; i < count; i++) {
        char *drawn = xprintf("%s/%zu", folder, i);
        buf_clear(&output);
        ok = ok && (!file_exists(drawn) ||
                    (file_read(drawn, LARGEST_CHART, &output, err) && take(charts[i], &output, err)));
        unlink(drawn);
        free(drawn);
    }
    char *log = path_join(folder, "log");
    unlink(log);
    unlink(path);
    rmdir(folder);
    buf_release(&output);
    buf_release(&script);
    free(log);
    free(path);
    free(folder);
    return ok;
}

static void add_link(Buf *svg, const ChartLabel *mark) {
    buf_puts(svg, mark->url ? "<a href=\"" : "");
    xml_add_text(svg, mark->url);
    buf_puts(svg, mark->url ? "\">" : "");
    xml_add_text(svg, mark->text);
    buf_puts(svg, mark->url ? "</a>" : "");
}

/* gnuplot's own titles would show as tooltips, and its indentation is a tenth of the size. */
static bool take_inline(Chart *chart, const Buf *drawing, Error *err) {
    const char *at = strstr(buf_text(drawing), "<svg");
    if (!at)
        return FAIL(err, "gnuplot drew no SVG");
    Buf svg = {0};
    buf_puts(&svg, "<svg role=\"img\" aria-label=\"");
    xml_add_text(&svg, chart->title);
    buf_putc(&svg, '"');
    for (at += strlen("<svg"); *at; at++) {
        const char *end = text_after(at, "<title>") ? strstr(at, "</title>") : NULL,
                   *number = text_after(at, LINK_SIGN);
        char *rest = NULL;
        size_t mark = number ? strtoul(number, &rest, 10) : chart->mark_count;
        if (end) {
            at = end + strlen("</title");
        } else if (rest && mark < chart->mark_count) {
            add_link(&svg, &chart->marks[mark]);
            at = rest - 1;
        } else if (!isspace((unsigned char)*at) || !isspace((unsigned char)at[-1])) {
            buf_putc(&svg, *at);
        }
    }
    chart->svg = buf_take(&svg);
    return true;
}

bool charts_draw(Chart *const *charts, size_t count, Error *err) {
    return !count || run_gnuplot(charts, count, NULL, take_inline, err);
}

static bool take_file(Chart *chart, const Buf *drawing, Error *err) {
    NewFile file;
    if (!file_make_parent(chart->path, err) || !new_file_open(&file, chart->path, err))
        return false;
    fwrite(buf_text(drawing), 1, drawing->length, file.stream);
    return new_file_commit(&file, err);
}

static char *file_name(const char *folder, size_t number, const char *title, const char *type) {
    Buf name = {0};
    buf_printf(&name, "%s/%03zu-", folder, number + 1);
    for (const char *c = title; *c && c < title + 80; c++)
        if (isalnum((unsigned char)*c) || name.data[name.length - 1] != '-')
            buf_putc(&name, (char)(isalnum((unsigned char)*c) ? *c : '-'));
    buf_printf(&name, ".%s", type);
    return buf_take(&name);
}

bool charts_save(Chart *const *charts, size_t count, const char *folder, const char *type, Error *err) {
    for (size_t i = 0; i < count; i++)
        charts[i]->path = file_name(folder, i, charts[i]->title, type);
    const char *terminal =
        text_equal(type, "png")
            ? "if (strstrt(GPVAL_TERMINALS, 'pngcairo')) { set terminal pngcairo size 1100,600 noenhanced "
              "font 'sans,14' lw 1.5 }"
              " else { set terminal png size 1100,600 noenhanced }"
            : "set terminal svg size 720,380 noenhanced font 'sans-serif,13' background 'white'";
    bool ok = !count || run_gnuplot(charts, count, terminal, take_file, err);
    for (size_t i = 0; i < count; i++)
        if (!ok || !file_exists(charts[i]->path)) {
            free(charts[i]->path);
            charts[i]->path = NULL;
        }
    return ok;
}
