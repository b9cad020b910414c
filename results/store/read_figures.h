/* Reads stored figures back, each with its run, target and case. Figures that have no value are left out. */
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

/* What a cell that is not NULL holds. A number is finite, a flag is 0 or 1, and JSON is valid. */
typedef enum { COLUMN_TEXT, COLUMN_NUMBER, COLUMN_FLAG, COLUMN_JSON } ColumnType;

typedef struct {
    const char *name; /* in an export, and in queries/figures_matching.sql */
    ColumnType type;
} FigureColumn;

extern const FigureColumn FIGURE_COLUMNS[FIGURE_COLUMN_COUNT];

/* The cells are in the order of FIGURE_COLUMNS, and last only for the call that gets them. A cell is NULL
 * where the store has nothing. */
typedef struct {
    const char *const *cells;
} StoredFigure;

/* An empty list lets everything through. */
typedef struct {
    Strings runs;    /* whole ids */
    Strings targets; /* labels or names */
    Strings cases, metrics;
    /* Gives only the last figure of each target, model, case and metric, sorted by those. If `runs` is empty,
     * the figures come from the last run that has any. */
    bool snapshot;
} FigureFilter;

/* Passes the figures to `take`, oldest first unless the filter asks for a snapshot. */
bool figures_each(Store *store, const FigureFilter *filter,
                  void (*take)(void *context, const StoredFigure *figure), void *context, Error *err);
void figure_filter_release(FigureFilter *filter);
Estimate stored_figure_numbers(const StoredFigure *figure);

/* Adds the id of the run whose id starts with `prefix`. Fails unless there is exactly one such run. */
bool figures_find_run(Store *store, const char *prefix, Strings *ids, Error *err);
/* Adds a result for each case and target of the run whose id starts with `prefix`. Fails if there is none. */
bool figures_read_run(Store *store, const char *prefix, SummaryTable *summary, Error *err);

/* The query queries/NAME.sql, preceded by the definition of the table `matching` that it reads. The caller
 * frees the text. */
char *figures_query(const char *name);
