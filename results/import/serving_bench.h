/* What the importers of vLLM's and SGLang's serving benchmarks share. SGLang's began as a copy of vLLM's. */
#pragma once

#include "results/import/importer.h"

/* Adds the result in an object with the members of either program's JSON. Without "request_rate" and
 * "max_concurrency", the case's name has no load. */
void serving_bench_add_report(SummaryTable *summary, const cJSON *report, size_t at);
