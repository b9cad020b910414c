/* Decides which runs of a text each sign of a GPU belongs to. A text may be about several machines, and one
 * machine's GPU must not prove anything about another's run. */
#pragma once

#include "harness/explain/logs/parser.h"

/* Afterwards FACT_GPUS is known only for a run whose machine surely has a GPU. A run whose machine may have
 * one has FACT_GPU_NAMED. */
void attribute_gpus(OpenRun *runs, size_t count);
