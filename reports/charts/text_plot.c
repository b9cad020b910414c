#include "reports/charts/text_plot.h"

#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "reports/charts/chart.h"

enum { COLUMNS = 53, LABEL_ROOM = 8, ROWS = 13, ROWS_PER_TICK = 4, COLUMNS_PER_TICK = 13, Y_TICK_WIDTH = 8 };

typedef struct {
    double most_x, least_y, most_y;
    bool logarithmic;
    char cells[ROWS][COLUMNS + LABEL_ROOM + 1]; /* from the bottom up */
} Canvas;

static size_t row_of(const Canvas *canvas, const PlotPoint *point) {
    double share = canvas->logarithmic
                       ? log(point->y / canvas->least_y) / log(canvas->most_y / canvas->least_y)
                       : point->y / canvas->most_y;
    return (size_t)lround(share * (ROWS - 1));
}

static size_t column_of(const Canvas *canvas, const PlotPoint *point) {
    return (size_t)lround(point->x / canvas->most_x * (COLUMNS - 1));
}

/* A label stands one space from its own mark, and at least two from any other. */
static void place_label(Canvas *canvas, const PlotPoint *point) {
    char *row = canvas->cells[row_of(canvas, point)];
    size_t column = column_of(canvas, point), length = strlen(point->label),
           room = strspn(row + column + 1, " ");
    if (room >= length + (row[column + 1 + room] ? 3 : 1))
        memcpy(row + column + 2, point->label, length);
    else if (column >= length + 3 && strspn(row + column - length - 3, " ") == length + 3)
        memcpy(row + column - length - 1, point->label, length);
}

static char *tick_text(double value) {
    return xprintf("%.*f", value > 0 && value < 100 ? 2 - (int)fmax(floor(log10(value)), -2) : 0, value);
}

static char *row_text(const Canvas *canvas, size_t row) {
    double share = (double)row / (ROWS - 1);
    char *tick =
        tick_text(canvas->logarithmic ? canvas->least_y * pow(canvas->most_y / canvas->least_y, share)
                                      : share * canvas->most_y);
    int length = COLUMNS + LABEL_ROOM;
    while (length && canvas->cells[row][length - 1] == ' ')
        length--;
    char *text =
        xprintf("%*s |%.*s", Y_TICK_WIDTH, row % ROWS_PER_TICK ? "" : tick, length, canvas->cells[row]);
    free(tick);
    return text;
}

static void add_x_axis(const Canvas *canvas, const char *label, Strings *lines) {
    Buf axis = {0}, ticks = {0};
    buf_printf(&axis, "%*s +", Y_TICK_WIDTH, "");
    for (size_t column = 0; column < COLUMNS; column++) {
        buf_putc(&axis, column && column % COLUMNS_PER_TICK == 0 ? '+' : '-');
        if (column % COLUMNS_PER_TICK)
            continue;
        char *tick = tick_text(canvas->most_x * (double)column / (COLUMNS - 1));
        buf_printf(&ticks, "%*s", (int)(axis.length + strlen(tick) / 2 - ticks.length), tick);
        free(tick);
    }
    strings_add(lines, axis.data);
    strings_adopt(lines, buf_take(&ticks));
    strings_adopt(lines, xprintf("%*s", (int)axis.length, label));
    buf_release(&axis);
}

void text_plot(const PlotPoint *points, size_t count, const char *x_label, const char *y_label,
               Strings *lines) {
    Canvas canvas = {.least_y = INFINITY};
    for (size_t row = 0; row < ROWS; row++)
        memset(canvas.cells[row], ' ', COLUMNS + LABEL_ROOM);
    for (const PlotPoint *point = points; point < points + count; point++) {
        canvas.most_x = fmax(canvas.most_x, point->x);
        canvas.least_y = fmin(canvas.least_y, point->y);
        canvas.most_y = fmax(canvas.most_y, point->y);
    }
    canvas.logarithmic = canvas.most_y > LOGARITHMIC_SPAN * canvas.least_y;
    bool *shown = xcalloc(count, sizeof *shown);
    for (size_t i = 0; i < count; i++) {
        char *cell = &canvas.cells[row_of(&canvas, &points[i])][column_of(&canvas, &points[i])];
        shown[i] = *cell == ' ';
        if (shown[i])
            *cell = points[i].mark;
    }
    for (size_t i = 0; i < count; i++)
        if (shown[i])
            place_label(&canvas, &points[i]);
    free(shown);
    strings_adopt(lines, xprintf("%s%s", y_label, canvas.logarithmic ? ", on a logarithmic scale" : ""));
    for (size_t row = ROWS; row--;)
        strings_adopt(lines, row_text(&canvas, row));
    add_x_axis(&canvas, x_label, lines);
}
