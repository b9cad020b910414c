/* Works out the facts that no single line of a log states, such as how many layers would fit in the GPU. */
#pragma once

#include "harness/explain/logs/parser.h"

/* Call this once for all the runs of a text, after the last line and once their engines are set. */
void derive_facts(OpenRun *runs, size_t count);
