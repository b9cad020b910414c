/* Small drawings for a table's cell, as SVG elements in the colour of the text around them. The caller frees
 * them. */
#pragma once

#include <stddef.h>

#include "results/record/verdict.h"

/* A line through `count` heights, each from 0 to 1. */
char *miniature_line(const double *heights, size_t count);
/* A dot at the slowdown, with a line over its interval, beside a mark at no change. All the drawings of a
 * table should get the same `widest_pct`, the largest slowdown in it. NULL if the slowdown is not known. */
char *miniature_interval(Slowdown slowdown, double widest_pct);
