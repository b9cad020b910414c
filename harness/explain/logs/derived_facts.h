/* Works out the facts that no single line of a log states, such as how many layers would fit in the GPU. */
#pragma once

#include "harness/explain/logs/parser.h"

/* Call this once, after the last line. */
void derive_facts(LogParser *parser);
