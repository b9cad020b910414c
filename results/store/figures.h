/* Reading stored figures back, with what each is of. Those that are absent are left out. */
#pragma once

#include "results/record/summary_table.h"
#include "results/store/store.h"

enum {
    FIGURE_RUN,
    FIGURE_STARTED,
    FIGURE_COMMAND,
    FIGURE_MACHINE,
    FIGURE_TARGET,
    FIGURE_NAME,
    FIGURE_PARAMS,
    FIGURE_MODEL,
    FIGURE_COMMIT,
    FIGURE_VERSION,
    FIGURE_CASE,
    FIGURE_METRIC,
    FIGURE_UNIT,
    FIGURE_VALUE,
    FIGURE_LOW,
    FIGURE_HIGH,
    FIGURE_SAMPLES,
    FIGURE_ESTIMATED,
    FIGURE_OWN,
    FIGURE_PAIRING,
    FIGURE_SERIES,
    FIGURE_COLUMN_COUNT,
};

/* A number is finite, a flag is 0 or 1, and JSON is valid. */
typedef enum { COLUMN_TEXT, COLUMN_NUMBER, COLUMN_FLAG, COLUMN_JSON } ColumnType;

typedef struct {
    const char *name;
    ColumnType type;
    const char *sql;
} FigureColumn;

extern const FigureColumn FIGURE_COLUMNS[FIGURE_COLUMN_COUNT];

/* Borrowed for the length of a call. A cell is NULL where the store has nothing. */
typedef struct {
    const char *const *cells;
} StoredFigure;

/* An empty list lets everything through. */
typedef struct {
    Strings runs;    /* whole ids */
    Strings targets; /* labels or names */
    Strings cases, metrics;
    /* Only the last figure of each target, model, case and metric, in that order. Without `runs`, they are
     * of the last run that has any. */
    bool snapshot;
} FigureFilter;

/* In order of time, unless it is a snapshot. */
bool figures_each(Store *store, const FigureFilter *filter,
                  void (*take)(void *context, const StoredFigure *figure), void *context, Error *err);
void figure_filter_release(FigureFilter *filter);
Estimate stored_figure_numbers(const StoredFigure *figure);

/* Adds the whole id of the only run whose id starts so. */
bool figures_find_run(Store *store, const char *prefix, Strings *ids, Error *err);
/* Adds an entry for each case and target of that run. It is an error if there is none. */
bool figures_read_run(Store *store, const char *prefix, SummaryTable *summary, Error *err);
