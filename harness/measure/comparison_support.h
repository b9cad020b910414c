/* Decides what becomes of a comparison's case that a side cannot serve. If base cannot, the case is skipped.
 * If only head cannot, head is broken. */
#pragma once

#include "harness/measure/comparison_state.h"

/* Ends the case if what the sides have said of themselves settles it. It starts a target only to
 * learn whether base serves what head cannot. */
bool comparison_settle_known_lack(Comparison *comparison, CaseComparison *compared, Error *err);
/* After a failure that support_explains_failure accepts: tries the case on each side alone, and ends the case
 * unless both serve it. The sides must be stopped, and are left so. */
bool comparison_settle_lack(Comparison *comparison, CaseComparison *compared, Error *err);
