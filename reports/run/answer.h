/* The top of a comparison's page, in the terminal and in a pull request's comment alike. Its three lines say
 * what got worse and by how much, where in the code, and what to do. */
#pragma once

#include "reports/render/page.h"
#include "results/gate/result.h"

/* The result's summary without its advice. A pass also counts what was checked. The caller frees it. */
char *answer_headline(const GateResult *result);
/* Adds a line on where a regression is to the verdict that is the page's last block. If no place in the code
 * is known, the cause stands in for it. */
void answer_add_where(Page *page, const GateResult *result, const PairedProfile *profile);
/* Adds the line "What to do" to the same block. It has the cause's remedy or the result's advice, then
 * `more`, and is left out if all of those are empty. */
void answer_add_remedy(Page *page, const GateResult *result, const char *more);
/* Adds the cause as a further line, unless the block has it already. */
void answer_add_cause(Page *page, const GateResult *result);
/* The cause that the answer names, or NULL. */
const Finding *answer_cause(const GateResult *result);
