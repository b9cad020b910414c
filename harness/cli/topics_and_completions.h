/* The tables that describe tokpace besides its commands: the manual's topics, and the sources of shell
 * completions. */
#pragma once

#include "common/cli/program.h"

extern const Topic TOPICS[];
extern const Suggester SUGGESTERS[];
