/* What `history` and `report` share: choosing the series and the period, and finding the changes. */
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
    SeriesFilter filter; /* its targets are borrowed from the options */
    bool matched;        /* whether any series passed it, in the period or not */
    History history;
} HistoryQuery;

/* From the store, or from the CSV `file` if that is not NULL. Release it afterwards, even on failure. */
bool history_query_read(HistoryQuery *query, const HistoryQueryOptions *options, const char *file,
                        Error *err);
/* A mistyped filter must not pass for a history without regressions, so this fails if there is one that no
 * series passed, and gives the nearest name. One wrong name among right ones gets a warning. */
bool history_query_check_filter(HistoryQuery *query, const HistoryQueryOptions *options, Error *err);
/* The id of a commit, a fetched version or a run, which the history keeps; or NULL. */
const char *history_query_resolve(HistoryQuery *query, const char *name, Error *err);
void history_query_release(HistoryQuery *query);
