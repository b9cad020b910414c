/* `tokpace compare` on results that exist already: files that `import` reads, and stored runs. */
#pragma once

#include "common/cli/program.h"

/* Returns false, having done nothing, if every operand is a target to measure. Otherwise it compares the
 * operands, writes the report or the error to `call`, and sets `*status`. The call's options must be
 * JobOptions. */
bool compare_unpaired(Call *call, int *status);
