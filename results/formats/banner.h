/* What llama.cpp's programs say of themselves when they start. */
#pragma once

#include "common/record/sheet.h"

/* Gives their entries, which must be in order, the build, model and GPUs that `text` last named before each,
 * unless they have their own. */
void banner_describe(Sheet *sheet, const char *text);
/* Sets the version and the commit. `commit` is read as far as it is one. */
void banner_set_build(Entry *entry, double number, const char *commit);
