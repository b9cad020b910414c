/* Reads the build, model and GPUs from the lines that llama.cpp's programs print when they start. */
#pragma once

#include "results/record/summary_table.h"

/* Gives each llama.cpp result the build, model and GPUs that `text` last named before it, unless the result
 * has its own. The results must be in the order of the text. */
void llama_banner_describe(SummaryTable *summary, const char *text);
/* Sets the version and the commit from a build number and the hexadecimal digits that `commit` starts with.
 * It does nothing if those are no commit id, or if the result already has a version. */
void llama_banner_set_build(SummaryResult *result, double number, const char *commit);
