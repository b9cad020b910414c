/* Finds the causes that only the figures of a workload show: a lost prefix cache, drafts that are
 * rejected, and a model that is loaded again. In a comparison, a cause is named only if head has it, base has
 * not, and the case is slower. */
#pragma once

#include "results/record/run.h"

/* Adds to the run's findings. */
void find_workload_causes(Run *run);
