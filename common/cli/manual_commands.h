/* The `manual` and `complete` commands, which both programs have for installers and shells. Each works from
 * the program's own tables. */
#pragma once

#include "common/cli/program.h"

extern const Command MANUAL_COMMAND, COMPLETE_COMMAND;
