/* A regression is one event in a project's history: the changes that it made in several series, joined with
 * what the store's bisections and comparisons found about it. */
#pragma once

#include "common/formats/json.h"
#include "results/record/history.h"
#include "results/store/sql_row.h"

struct Report;

typedef struct {
    const Series *series;
    const ChangePoint *change_point;
} SeriesChange;

/* A culprit of a stored bisection. */
typedef struct {
    const cJSON *json; /* as `bisect` prints it */
    char *run_id;      /* of the comparison that confirmed it, or NULL */
} StoredCulprit;

typedef struct {
    ChangeStatus status;   /* open or doubtful */
    SeriesChange *changes; /* the worst first, which gives the regression its size */
    size_t change_count;
    const char *bisection_id; /* of the one that searched its range, or NULL */
    StoredCulprit *culprits;  /* those of that bisection that lie in the range */
    size_t culprit_count;
    /* Without a culprit, a comparison across this change and no other, as a row of report_comparisons.sql; or
     * NULL. */
    const SqlRow *comparison;
} Regression;

/* A zeroed list is empty. */
typedef struct {
    Regression *items; /* the open ones, worst first, and then the doubtful ones */
    size_t count;
    /* What the items point into. */
    SqlRows bisections, comparisons;
    cJSON *results; /* an array with each bisection's JSON */
} Regressions;

/* Only this many regressions are looked up in the store and get a card. */
enum { MOST_REGRESSIONS = 100 };

/* Fills in the report's regressions. */
void regressions_find(struct Report *report);
/* The part of that which reads the store. */
void regressions_add_evidence(struct Report *report);
/* Whether a comparison spans this change and no other, and has it as its worst row. `run` is a row of
 * report_comparisons.sql. */
bool regression_is_found_by(struct Report *report, const Regression *regression, const SqlRow *run);
size_t regressions_count(const Regressions *regressions, ChangeStatus status);
/* The anchor of the regression's card, or NULL if it has none. The caller frees both texts. */
char *regression_anchor(const Regressions *regressions, const Regression *regression);
char *regression_headline(const History *history, const Regression *regression);
void regressions_release(Regressions *regressions);

/* The run of the step that confirmed a culprit, or NULL. `steps` are rows of report_bisection_steps.sql. */
const char *culprit_run(const cJSON *culprit, const SqlRows *steps);
/* One line that names a culprit without its size, and its web page or NULL. The caller frees both. */
char *culprit_text(const History *history, const cJSON *culprit);
char *culprit_url(const History *history, const cJSON *culprit);
/* What a culprit did to the first row in which it was found, among the chosen cases; see sql_functions.h for
 * the list. NULL if there is no such row. */
char *culprit_size_text(const cJSON *culprit, const char *cases);
