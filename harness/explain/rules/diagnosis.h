/* Applies every rule to the facts, to find the causes of slowness. */
#pragma once

#include "harness/explain/facts/facts.h"
#include "results/record/finding.h"

/* Adds the findings. `ruled_out` may be NULL. It gets the code of each rule that had enough evidence and
 * found nothing. */
void diagnose(const Facts *facts, Findings *findings, Strings *ruled_out);
/* The same for a comparison. A finding that explains a gap between the sides is a cause, and the rest are
 * tips. A code is ruled out if it explains none of the gaps, and neither side has it. */
void diagnose_pair(const Facts facts[2], Findings *findings, Strings *ruled_out);

/* The code of the warning that lists the gaps which the causes do not explain. */
#define UNEXPLAINED_CODE "unexplained"
