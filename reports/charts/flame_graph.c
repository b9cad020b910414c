#include "reports/charts/flame_graph.h"

#include <math.h>
#include <string.h>

#include "common/formats/xml.h"
#include "common/util/alloc.h"
#include "common/util/utf8.h"
#include "results/record/run.h"

enum { WIDTH = 1200, ROW_HEIGHT = 17, DEEPEST = 128 };
#define CHARACTER_WIDTH 6.7
#define NARROWEST_BOX 1.0
/* The deepest colour stands for at least this part of the whole time, so that mere noise stays pale. */
#define LEAST_COLOUR_SCALE 0.05

/* A stack whose outer frames have been drawn. `rest` is NULL once all have. */
typedef struct {
    const char *rest;
    double ns[2];
} Stack;

typedef struct {
    const char *name;
    size_t name_length, row;
    double x, width; /* in ns */
    double ns[2], own_growth_ns;
} Box;

typedef struct {
    Box *boxes;
    size_t count, rows;
    double narrowest_ns, largest_growth_ns;
} Layout;

/* ';' sorts before every other character, so that the stacks under one frame are neighbours. */
static int by_frames(const void *first, const void *second) {
    const char *a = ((const Stack *)first)->rest, *b = ((const Stack *)second)->rest;
    for (; *a && *a == *b; a++)
        b++;
    return (*a == ';' ? 1 : (unsigned char)*a) - (*b == ';' ? 1 : (unsigned char)*b);
}

static bool starts_with_frame(const Stack *stack, const char *name, size_t length) {
    return stack->rest && strcspn(stack->rest, ";") == length && memcmp(stack->rest, name, length) == 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): at most DEEPEST deep. */
static void lay_out(Layout *layout, Stack *first, const Stack *end, size_t row, double x) {
    for (Stack *next = first; first < end && row < DEEPEST; first = next) {
        if (!first->rest) {
            next++;
            continue;
        }
        Box box = {.name = first->rest, .name_length = strcspn(first->rest, ";"), .row = row, .x = x};
        for (; next < end && starts_with_frame(next, box.name, box.name_length); next++) {
            next->rest = next->rest[box.name_length] ? next->rest + box.name_length + 1 : NULL;
            box.ns[BASE] += next->ns[BASE];
            box.ns[HEAD] += next->ns[HEAD];
            box.width += fmax(next->ns[BASE], next->ns[HEAD]);
            box.own_growth_ns += next->rest ? 0 : next->ns[HEAD] - next->ns[BASE];
        }
        x += box.width;
        if (box.width < layout->narrowest_ns)
            continue;
        *PUSH(layout->boxes, layout->count) = box;
        layout->rows = MAX(layout->rows, row + 1);
        layout->largest_growth_ns = fmax(layout->largest_growth_ns, fabs(box.own_growth_ns));
        lay_out(layout, first, next, row + 1, box.x);
    }
}

static void write_label(const char *name, double x, size_t y, double width, Buf *out) {
    size_t room = (size_t)fmax((width - 4) / CHARACTER_WIDTH, 0), length = strlen(name), kept = 0;
    if (room < 4)
        return;
    bool is_cut = utf8_count(name) > room;
    for (size_t i = 0; kept < length && (!is_cut || i + 2 < room); i++)
        kept += utf8_next(name + kept, length - kept, &(uint32_t){0});
    char *label = xprintf("%.*s%s", (int)kept, name, is_cut ? ".." : "");
    buf_printf(out, "<text x=\"%.1f\" y=\"%zu\">", x + 2, y + 12);
    xml_add_text(out, label);
    buf_puts(out, "</text>");
    free(label);
}

static void write_box(const Box *box, double scale, double colour_scale_ns, Buf *out) {
    char *name = xstrndup(box->name, box->name_length);
    int pale = 228 - (int)(140 * fabs(box->own_growth_ns) / colour_scale_ns), full = 228 + (228 - pale) / 6;
    bool grew = box->own_growth_ns > 0;
    buf_puts(out, "<g><title>");
    xml_add_text(out, name);
    buf_printf(out, ": %.3g to %.3g ms a token</title>", box->ns[BASE] / 1e6, box->ns[HEAD] / 1e6);
    buf_printf(out, "<rect x=\"%.1f\" y=\"%zu\" width=\"%.1f\" height=\"%d\" fill=\"#%02x%02x%02x\"/>",
               box->x * scale, box->row * ROW_HEIGHT, box->width * scale - 0.5, ROW_HEIGHT - 1,
               grew ? full : pale, pale, grew ? pale : full);
    write_label(name, box->x * scale, box->row * ROW_HEIGHT, box->width * scale, out);
    buf_puts(out, "</g>\n");
    free(name);
}

char *flame_graph_svg(const char *folded) {
    char *text = xstrdup(folded), *rest = text;
    Stack *stacks = NULL;
    size_t count = 0;
    double total_ns = 0;
    for (FoldedStack stack; folded_stack_next(&rest, &stack);) {
        *PUSH(stacks, count) = (Stack){stack.frames, {stack.ns[BASE], stack.ns[HEAD]}};
        total_ns += fmax(stack.ns[BASE], stack.ns[HEAD]);
    }
    Layout layout = {.narrowest_ns = NARROWEST_BOX * total_ns / WIDTH};
    Buf svg = {0};
    if (stacks && total_ns >= 1) {
        qsort(stacks, count, sizeof *stacks, by_frames);
        lay_out(&layout, stacks, stacks + count, 0, 0);
        buf_printf(&svg,
                   "<svg role=\"img\" aria-label=\"differential flame graph\" viewBox=\"0 0 %d %zu\" "
                   "font-family=\"monospace\" font-size=\"11\" fill=\"#111\">\n",
                   WIDTH, layout.rows * ROW_HEIGHT);
        for (size_t i = 0; i < layout.count; i++)
            write_box(&layout.boxes[i], WIDTH / total_ns,
                      fmax(layout.largest_growth_ns, LEAST_COLOUR_SCALE * total_ns), &svg);
        buf_puts(&svg, "</svg>");
    }
    free(layout.boxes);
    free(stacks);
    free(text);
    return svg.length ? buf_take(&svg) : NULL;
}
