/* Figures without their samples: those that another program printed, or those of a stored run. A zeroed
 * Sheet is empty and valid, and owns all that it points to, except `const` strings. */
#pragma once

#include "results/record/case_dimensions.h"
#include "results/record/run.h"

#define UNPAIRED "unpaired"

/* One case of one target. Any string but `name` and `label` may be NULL. */
typedef struct {
    const char *form;         /* what it was read from */
    size_t at;                /* and where in the text */
    char *name, *label;       /* the target's, without and with its parameters */
    cJSON *params, *settings; /* what keys its series, and all that the source tells */
    char *model, *version, *hardware;
    Revision revision;
    Timestamp measured; /* empty if it is not known */
    char case_name[sizeof((Case *)0)->name];
    CaseDimensions shape;
    /* The metrics with a value, and those whose time was zero or not finite. */
    MetricSet has, untimed;
    Estimate figures[METRIC_COUNT]; /* `samples` is 0 if that is not known */
    char run[sizeof((Run *)0)->id];
    bool ends_run; /* the same run may follow, from a second copy of its text */
} SummaryResult;

typedef struct {
    SummaryResult *entries;
    size_t count;
    Findings findings;
} SummaryTable;

extern const char UNTIMED_REASON[];

/* The pointer holds until the next is added. */
SummaryResult *summary_table_add(SummaryTable *summary, const char *name, size_t at);
/* Takes `evidence`. */
void summary_table_add_finding(SummaryTable *summary, const char *code, const char *remedy, char *evidence);
void summary_table_release(SummaryTable *summary);

/* Also names the case. */
void summary_result_set_dimensions(SummaryResult *entry, CaseDimensions shape);
/* A value that is not positive and finite is no measurement. Returns whether it is one. */
bool summary_result_set(SummaryResult *entry, Metric metric, double value);
void summary_result_set_failures(SummaryResult *entry, double failed, double requests);
/* Sets one of an entry's strings to a copy of `text` without secrets. NULL and "" leave it alone. */
void summary_result_set_text(char **field, const char *text);
void summary_result_release(SummaryResult *entry);

/* NAME,key=value,... for the caller to free. */
char *label_of(const char *name, const cJSON *params);
