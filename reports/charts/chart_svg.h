/* Draws a chart for an HTML page. The drawing stretches to any width while its texts, dots and lines keep
 * their size, which gnuplot's cannot. It has no colours of its own; reports/html/charts.css gives them. */
#pragma once

#include "common/util/string_table.h"
#include "reports/charts/chart.h"

/* Appends the key, the plot and the axes of a chart that has points.
 *
 * The plot's attribute `data-points` has a line for each point with a tip: its x and y in percent, its
 * style, the number of its label in `labels`, and its value. A label is two lines, and the charts of a page
 * share them, since they mostly show the same commits. */
void chart_svg_write(const Chart *chart, StringTable *labels, Buf *out);
