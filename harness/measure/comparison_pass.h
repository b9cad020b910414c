/* Runs one pass of a comparison: starts the two sides, warms them up, and measures one block of each case in
 * the group. If the sides turn out not to tolerate their pairing, it tries a gentler one. */
#pragma once

#include "harness/measure/comparison_state.h"

/* The caller ends the blocks, and stops any side that is left running. A group's first pass may add the
 * remaining cases to the group, since only then is it known how long a start takes. */
bool pass_run(Comparison *comparison, Error *err);
