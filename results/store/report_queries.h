/* What the report reads about single runs and bisections. */
#pragma once

#include "results/store/sql_row.h"
#include "results/store/store.h"

/* The parameters of the report's queries, each of which uses only some. Any text may be NULL. */
typedef struct {
    const char *since, *until;   /* times as the store has them */
    const char *targets, *cases; /* lists for is_chosen; see sql_functions.h */
    const char *run_id;          /* in a query that lists runs, it takes the place of the period */
    const char *bisection_id, *view;
    double from_ms, to_ms; /* a part of the run, from its start */
    size_t limit;          /* 0 for none */
} ReportScope;

/* Runs queries/report_NAME.sql, which says what the rows are and names their columns. It adds to `rows`,
 * which the caller releases, even on failure. */
bool report_query(Store *store, const char *name, ReportScope scope, SqlRows *rows, Error *err);
