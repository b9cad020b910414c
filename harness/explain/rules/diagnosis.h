/* Applies every rule to the facts, to find the causes of slowness. */
#pragma once

#include "harness/explain/facts/facts.h"

/* Adds the findings. `ruled_out` may be NULL. It gets the code of each rule that had enough evidence and
 * found nothing. */
void diagnose(const Facts *facts, Findings *findings, Strings *ruled_out);
/* The same for both sides of a comparison. A cause that both sides have is reported only for head. */
void diagnose_pair(const Facts facts[2], Findings *findings, Strings *ruled_out);
