/* What the report reads about single runs and bisections. The function report_query_NAME runs
 * queries/report_NAME.sql, which says what the rows are and names their columns. Each adds to `rows`, which
 * the caller releases, even on failure. */
#pragma once

#include "results/store/sql_row.h"
#include "results/store/store.h"

/* Times as the store has them. Either may be NULL for no bound. */
typedef struct {
    const char *since, *until;
} ReportPeriod;

/* A part of a run, in milliseconds from its start. */
typedef struct {
    const char *run_id;
    double from_ms, to_ms;
} RunExcerpt;

bool report_query_comparisons(Store *store, ReportPeriod period, size_t limit, SqlRows *rows, Error *err);
bool report_query_gated_rows(Store *store, const char *run_id, SqlRows *rows, Error *err);
bool report_query_causes(Store *store, const char *run_id, SqlRows *rows, Error *err);
bool report_query_bisections(Store *store, ReportPeriod period, size_t limit, SqlRows *rows, Error *err);
bool report_query_bisection_steps(Store *store, const char *bisection_id, SqlRows *rows, Error *err);
bool report_query_curves(Store *store, ReportPeriod period, const char *axis, SqlRows *rows, Error *err);
bool report_query_capacities(Store *store, ReportPeriod period, size_t limit, SqlRows *rows, Error *err);
bool report_query_load_curves(Store *store, ReportPeriod period, SqlRows *rows, Error *err);
bool report_query_gpu_runs(Store *store, ReportPeriod period, SqlRows *rows, Error *err);
bool report_query_gpu_use(Store *store, RunExcerpt excerpt, SqlRows *rows, Error *err);
bool report_query_request_times(Store *store, RunExcerpt excerpt, SqlRows *rows, Error *err);
