/* Ends each block of a compared case: analyses the pairs so far, and finishes the case once it has been
 * measured enough. The rule itself is in next_action.h; this file gathers its facts and carries it out. */
#pragma once

#include "harness/measure/case_comparison.h"

/* How long the case may take in all, including any overtime that it has been given. */
double stopping_limit_s(const CaseComparison *comparison);
/* Ends the current block. If the case needs no other, this gives it its final verdicts and sets its
 * measurement's `complete`. `overhead_s` is the case's part of the time that this block's starts and stops
 * took, and `load_s` is its part of the next block's loading. `worst_elsewhere` is the worst verdict among
 * the cases that have finished. */
void stopping_end_block(CaseComparison *comparison, double overhead_s, double load_s,
                        Verdict worst_elsewhere);
