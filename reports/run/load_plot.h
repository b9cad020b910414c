/* The plot of throughput against latency, for cases under load. */
#pragma once

#include "reports/charts/text_plot.h"
#include "reports/render/page.h"
#include "results/record/run.h"

/* Sets the point of a case under load, or returns false if the case lacks the figures. */
bool load_plot_point(const Measurement *measurement, char mark, PlotPoint *point);
/* Adds nothing for fewer than two points. */
void page_add_load_plot(Page *page, const PlotPoint *points, size_t count);
/* Adds a plot for each kind of request that the run sent at three loads or more. */
void section_load_plots(Page *page, const Run *run);
