/* What follows the answer on a comparison's page: the rows that moved, and then the rest in folds. */
#pragma once

#include "reports/render/change.h"
#include "reports/render/page.h"
#include "results/gate/result.h"

typedef struct {
    const GateResult *result;
    const PairedProfile *profile;
    size_t most;        /* the most rows, or other items of one kind, to show */
    bool shows_timings; /* whether to show the timings that are not gated, which mostly repeat those that are
                         */
    size_t left_out;    /* counts the items that `most` had no room for */
} Evidence;

Change gate_row_change(const GateRow *row);
/* The row's plain name, or the result's own name for a metric that this program does not know. */
const char *gate_row_metric(const GateRow *row);

/* Adds the table of the gated rows that got worse or better, or that make the result unsure. */
void evidence_add_moved_rows(Evidence *evidence, Page *page);
/* Adds the folds for the other rows, for what was not checked, for the profile and for the findings. The last
 * may be empty, so another fold must follow. */
void evidence_add_folds(Evidence *evidence, Page *page);
/* Adds the first `most` of the lines as a block, if there are any. */
void evidence_add_lines(Evidence *evidence, Page *page, const Strings *lines);
