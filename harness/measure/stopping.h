/* When a case of a comparison has been measured enough. */
#pragma once

#include "harness/measure/case_comparison.h"

/* How long the case may take, before any overtime. */
double stopping_limit_s(const CaseComparison *comparison);
/* Ends a block, judges the case, and returns whether it needs another. `overhead_s` is its share of this
 * block's starts and stops, and `load_s` of the next one's. `*worst` is the worst verdict of any finished
 * case, and is updated. */
bool stopping_goes_on(CaseComparison *comparison, double overhead_s, double load_s, Verdict *worst);
