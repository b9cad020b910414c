/* What the commands `history`, `report` and `track` have in common: choosing the series and the period,
 * reading them, and finding their changes. */
#pragma once

#include "harness/job/store_locator.h"
#include "results/record/history.h"
#include "results/store/series.h"

typedef struct {
    StoreOptions store_options;
    Strings targets, cases, metrics, thresholds;
    const char *branch, *since, *until, *from, *to, *commit_url;
} HistoryQueryOptions;

extern const Option HISTORY_QUERY_OPTIONS[];

#define HISTORY_QUERY_GROUPS(offset)                                                                         \
    {HISTORY_QUERY_OPTIONS, (offset)}, {                                                                     \
        STORE_OPTIONS, (offset) + offsetof(HistoryQueryOptions, store_options)                               \
    }

typedef struct {
    Project project;
    Store store;
    SeriesFilter filter;   /* its targets are borrowed from the options */
    bool matched;          /* whether any series passed the filter, within the period or not */
    Thresholds thresholds; /* the options' over the project's */
    History history;
} HistoryQuery;

/* Reads the store, or the CSV `file` if that is not NULL. Release `query` afterwards, even on failure. */
bool history_query_read(HistoryQuery *query, const HistoryQueryOptions *options, const char *file,
                        Error *err);
/* A mistyped filter must not look like a history without regressions. So this fails if there is a filter that
 * no series passed, and suggests the nearest name. One wrong name among right ones only gets a warning. */
bool history_query_check_filter(HistoryQuery *query, const HistoryQueryOptions *options, Error *err);
/* The full id of the commit, fetched version or run that `name` stands for, or NULL. The history owns the
 * text. */
const char *history_query_resolve(HistoryQuery *query, const char *name, Error *err);
void history_query_release(HistoryQuery *query);
