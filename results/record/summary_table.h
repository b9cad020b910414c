/* A table of results that have figures but no samples: those that another program printed, or those of a
 * stored run. A zeroed SummaryTable is empty and valid. It owns everything that it points to, except the
 * `const` strings. */
#pragma once

#include "results/record/case_dimensions.h"
#include "results/record/run.h"

#define UNPAIRED "unpaired"

/* One case of one target. Any string but `name` and `label` may be NULL. */
typedef struct {
    const char *form;         /* the name of the importer that read it */
    size_t at;                /* its offset in the imported text */
    char *name, *label;       /* the target's name, without and with its parameters */
    cJSON *params, *settings; /* the settings that key its series, and all settings that the source gives */
    char *model, *version, *hardware;
    Revision revision;
    Timestamp measured; /* empty if it is not known */
    char case_name[sizeof((Case *)0)->name];
    CaseDimensions shape;
    /* The metrics that have a value, and the metrics that have none because their time is no measurement. */
    MetricSet has, untimed;
    MetricSet impossible; /* those of `untimed` whose time is too short for their tokens, and not just zero */
    Estimate figures[METRIC_COUNT]; /* `samples` is 0 if that is not known */
    char run[sizeof((Run *)0)->id]; /* the id of the run that it belongs to */
    bool ends_run; /* it is its run's last result; a second copy of the text may give the same run again */
} SummaryResult;

typedef struct {
    SummaryResult *entries;
    size_t count;
    Findings findings;
} SummaryTable;

/* The returned pointer is valid until the next result is added. */
SummaryResult *summary_table_add(SummaryTable *summary, const char *name, size_t at);
/* This frees `evidence`. */
void summary_table_add_finding(SummaryTable *summary, const char *code, const char *remedy, char *evidence);
/* Removes the first `count` results. */
void summary_table_drop(SummaryTable *summary, size_t count);
void summary_table_release(SummaryTable *summary);

/* Sets the dimensions, and the case's name from them. */
void summary_result_set_dimensions(SummaryResult *result, CaseDimensions dimensions);
/* Sets a metric and returns true. A value that is not positive and finite is no measurement: the metric is
 * then added to `untimed`, and this returns false. */
bool summary_result_set(SummaryResult *result, Metric metric, double value);
/* Why a metric in `untimed` has no value. */
const char *summary_result_why_absent(const SummaryResult *result, Metric metric);
void summary_result_set_failures(SummaryResult *result, double failed, double requests);
/* Sets one of a result's strings to a copy of `text` with any secrets hidden. NULL and "" leave the string
 * unchanged. */
void summary_result_set_text(char **field, const char *text);
void summary_result_release(SummaryResult *result);

/* Returns "NAME,key=value,...", for the caller to free. */
char *target_label_of(const char *name, const cJSON *params);
