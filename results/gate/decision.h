/* The gate's decision: whether a result lets the change through. A verdict says what was measured, and an
 * outcome says what the gate does about it. These functions only read the result. */
#pragma once

#include "results/gate/result.h"

/* From best to worst, so the outcome of several jobs is the greatest of theirs. */
typedef enum {
    GATE_SKIPPED,  /* nothing was compared */
    GATE_PASSED,   /* this includes an unsure verdict that rules out a large slowdown */
    GATE_ACCEPTED, /* slower, and a label or a trailer accepts that */
    GATE_UNSURE,   /* unsure, in a way that does not pass */
    GATE_FAILED,   /* slower or broken */
    GATE_ERROR,
} GateOutcome;

GateOutcome gate_outcome(const GateResult *result);
/* What one row contributes to the result's outcome. GATE_SKIPPED means that it decides nothing: the row is
 * not gated, or it is unsure while the result's outcome is not. */
GateOutcome gate_row_outcome(const GateResult *result, const GateRow *row);
/* Whether a pull request that has no comment from the gate should get one. Under COMMENT_ON_FAILURE it does
 * if the change does not pass, passes though unsure, or alters how its own side is built or started. */
bool gate_needs_comment(const GateResult *result);

const char *gate_outcome_name(GateOutcome outcome);
int gate_outcome_exit_status(GateOutcome outcome);
