/* Applies every rule. */
#pragma once

#include "harness/explain/facts/facts.h"

/* `ruled_out` may be NULL, or gets the codes that were looked for, with
 * enough evidence, and not found. */
void diagnose(const Facts *facts, Findings *findings, Strings *ruled_out);
/* For both sides of a comparison. What the base has in common with the head is said once. */
void diagnose_pair(const Facts facts[2], Findings *findings, Strings *ruled_out);
