/* What the files for the report's latest comparisons and bisections have in common. */
#pragma once

#include "reports/history/history.h"
#include "results/store/report_queries.h"

/* `run` is a row of report_query_comparisons. */
bool stored_comparison_add(Page *page, Store *store, const History *history, const SqlRow *run, Error *err);
/* `bisection` is a row of report_query_bisections. */
bool stored_bisection_add(Page *page, Store *store, const History *history, const SqlRow *bisection,
                          Error *err);

/* From the columns slowdown_pct, low and high. */
Slowdown stored_slowdown(const SqlRow *row);
/* Adds two cells: the slowdown's size and its interval. */
void cells_add_slowdown(Strings *cells, Slowdown slowdown);
/* Adds the run's paired profile, if it has one. */
bool stored_profile_add(Page *page, Store *store, const char *run_id, Error *err);
