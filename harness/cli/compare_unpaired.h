/* `tokpace compare` on results that exist already: files that `import` reads, and stored runs. */
#pragma once

#include "common/cli/program.h"

/* False if every operand is a target to measure. Otherwise it has answered the call, whose options are
 * JobOptions, and set `*status`. */
bool compare_unpaired(Call *call, int *status);
