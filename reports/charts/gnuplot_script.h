/* Writes the gnuplot commands that draw a chart. The chart's texts are escaped, so none can become
 * a command. */
#pragma once

#include "reports/charts/chart.h"

/* A private-use character. In a drawing, it stands before the index of a marker that is to become a link. */
#define LINK_SIGN "\uE000"

/* Appends commands that draw the chart into a file named `number`, unless the chart has no point. A chart
 * that is `in_page` is drawn without its title, which the page shows. */
void gnuplot_script_add(Buf *script, const Chart *chart, size_t number, bool in_page);
