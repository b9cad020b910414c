/* A chart as gnuplot's commands. No text of the chart can become one. */
#pragma once

#include "reports/charts/chart.h"

/* A character of private use, which stands before the number of a mark that is to become a link. */
#define LINK_SIGN "\uE000"

/* The commands draw it into a file named `number`, unless it has no point. One that is `inline_` stands
 * within a page, which gives its title. */
void gnuplot_script_add(Buf *script, const Chart *chart, size_t number, bool inline_);
