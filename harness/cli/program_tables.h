/* The parts of tokpace's Program, other than its commands. */
#pragma once

#include "common/cli/program.h"

extern const Topic TOPICS[];
extern const Suggester SUGGESTERS[];
