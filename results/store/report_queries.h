/* What the report shows of single runs. Each query's comment gives its arguments, and then its columns. */
#pragma once

#include "results/store/store.h"

typedef enum {
    /* since, until, limit: run, started, command, base, its commit, head, its commit, verdict or status */
    DETAIL_COMPARISONS,
    /* run: case, metric, slowdown, low, high, verdict, pairs, pairing, case number. Only gated rows. */
    DETAIL_ROWS,
    /* run: code, evidence, remedy, whether it is proven, cost. Only causes, the costliest first. */
    DETAIL_CAUSES,
    /* run, case number, metric: the slowdown of each pair. None for a metric that is not a request's time. */
    DETAIL_PAIRS,
    /* since, until, limit: id, started, good, bad, JSON result */
    DETAIL_BISECTIONS,
    /* id: base, head, slowdown, low, high, verdict or "probe", broken side */
    DETAIL_STEPS,
    /* since, until: metric, run, started, line, x, value, low, high. In that order, of the latest such runs.
     */
    DETAIL_DEPTHS,
    DETAIL_THREADS,
    DETAIL_CONCURRENCY,
    DETAIL_RATES,
    /* since, until: run, started, when its first counted request was sent in ms. The latest with a GPU's use.
     */
    DETAIL_GPU_RUNS,
    /* run, from ms, to ms: sensor, its name, middle in ms, use */
    DETAIL_GPU_USE,
    /* run, from ms, to ms: when each whole request was sent, had its first token and ended, in ms */
    DETAIL_PHASES,
} Detail;

/* Cells row by row, with "" for NULL. */
typedef struct {
    Strings cells;
    size_t columns, count;
} Rows;

/* Release `rows->cells` afterwards, even on failure. An argument may be NULL for no bound. */
bool details_read(Store *store, Detail detail, const char *const arguments[3], Rows *rows, Error *err);

static inline const char *rows_text(const Rows *rows, size_t row, size_t column) {
    return rows->cells.items[row * rows->columns + column];
}

/* NaN for NULL. */
double rows_number(const Rows *rows, size_t row, size_t column);
