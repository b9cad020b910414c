/* Draws a scatter plot in plain characters, for a terminal or a block of code. It needs no gnuplot. */
#pragma once

#include "common/util/buf.h"

typedef struct {
    double x, y; /* both positive */
    char mark;
    char label[24]; /* ASCII; it is written beside the mark if there is room */
} PlotPoint;

/* Appends the lines of a plot of at least one point. They are at most 72 characters wide. Where points fall
 * together, the first one's mark is shown. */
void text_plot(const PlotPoint *points, size_t count, const char *x_label, const char *y_label,
               Strings *lines);
