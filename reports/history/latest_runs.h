/* The latest comparisons and bisections in the report: what their files share. */
#pragma once

#include "reports/history/history.h"
#include "results/store/report_queries.h"

/* Each adds the one that a row of DETAIL_COMPARISONS or DETAIL_BISECTIONS names. */
bool stored_comparison_add(Page *page, Store *store, const History *history, const Rows *runs, size_t index,
                           Error *err);
bool stored_bisection_add(Page *page, Store *store, const History *history, const Rows *all, size_t index,
                          Error *err);

/* From three columns in a row. */
Slowdown stored_slowdown(const Rows *rows, size_t row, size_t column);
/* Its size and its interval, as two cells. */
void cells_add_slowdown(Strings *cells, Slowdown slowdown);
