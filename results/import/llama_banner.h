/* What llama.cpp's programs say of themselves when they start. */
#pragma once

#include "results/record/summary_table.h"

/* Gives their entries, which must be in order, the build, model and GPUs that `text` last named before each,
 * unless they have their own. */
void banner_describe(SummaryTable *summary, const char *text);
/* Sets the version and the commit. `commit` is read as far as it is one. */
void banner_set_build(SummaryResult *entry, double number, const char *commit);
