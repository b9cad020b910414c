#include "reports/charts/flame_graph.h"

#include <math.h>
#include <string.h>

#include "common/formats/xml.h"
#include "common/util/alloc.h"
#include "results/record/run.h"

enum { ROW_HEIGHT = 22, DEEPEST = 128 };
/* Parts of the whole width: the narrowest box that is drawn, and the narrowest that gets a label. */
#define NARROWEST_BOX 0.002
#define NARROWEST_LABELLED 0.02
/* A box counts as changed if its change is near the largest, or is less but a good part of the box. A small
 * part of a wide box is often noise. */
#define HIGH_HEAT 0.6
#define LOW_HEAT 0.15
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

/* A box is an svg element of its own, which clips its label at any width of the page. */
static void write_box(const Box *box, double total_ns, double colour_scale_ns, Buf *out) {
    char *name = xstrndup(box->name, box->name_length);
    double heat = fabs(box->own_growth_ns) / colour_scale_ns;
    bool changed = heat >= HIGH_HEAT || (heat >= LOW_HEAT && 3 * fabs(box->own_growth_ns) >= box->width);
    bool grew = box->own_growth_ns > 0;
    buf_printf(out, "<svg x=\"%.2f%%\" y=\"%zu\" width=\"%.2f%%\" height=\"%d\"", 100 * box->x / total_ns,
               box->row * ROW_HEIGHT, 100 * box->width / total_ns, ROW_HEIGHT - 1);
    if (changed)
        buf_printf(out, " class=\"%s\" tabindex=\"0\"", grew ? "grew" : "shrank");
    if (box->width < NARROWEST_LABELLED * total_ns)
        buf_puts(out, " data-narrow=\"\"");
    buf_puts(out, "><title>");
    xml_add_text(out, name);
    buf_printf(out, ": %.3g \u2192 %.3g ms a token</title><rect width=\"100%%\" height=\"100%%\"",
               box->ns[BASE] / 1e6, box->ns[HEAD] / 1e6);
    if (changed)
        buf_printf(out, " fill-opacity=\"%.2f\"", 0.15 + 0.35 * heat);
    buf_puts(out, "/><text x=\"5\" y=\"15\">");
    if (changed)
        buf_puts(out, grew ? "\u25B2 " : "\u25BC ");
    xml_add_text(out, name);
    buf_puts(out, "</text></svg>\n");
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
    Layout layout = {.narrowest_ns = NARROWEST_BOX * total_ns};
    Buf svg = {0};
    if (stacks && total_ns >= 1) {
        qsort(stacks, count, sizeof *stacks, by_frames);
        lay_out(&layout, stacks, stacks + count, 0, 0);
        buf_printf(
            &svg,
            "<svg class=\"flame\" role=\"group\" aria-label=\"differential flame graph\" height=\"%zu\">\n",
            layout.rows * ROW_HEIGHT);
        for (size_t i = 0; i < layout.count; i++)
            write_box(&layout.boxes[i], total_ns,
                      fmax(layout.largest_growth_ns, LEAST_COLOUR_SCALE * total_ns), &svg);
        buf_puts(&svg, "</svg>");
    }
    free(layout.boxes);
    free(stacks);
    free(text);
    return svg.length ? buf_take(&svg) : NULL;
}
