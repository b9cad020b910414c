/* Writes the gnuplot commands that draw a chart. The chart's texts are escaped, so none can become
 * a command. */
#pragma once

#include "reports/charts/chart.h"

/* Appends commands that draw the chart into a file named `number`, unless the chart has no point. */
void gnuplot_script_add(Buf *script, const Chart *chart, size_t number);
