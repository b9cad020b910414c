/* The workload of long contexts. long@dN fills a context of N tokens nearly to its end, and `long` stands for
 * depths that double. All the requests of a case share one context, so a target with a prefix cache reads it
 * only once after each start. */
#pragma once

#include "suites/workload/workload.h"

/* The N of long@dN, or 0 for any other case. */
size_t long_context_depth(const Case *spec);
