/* The facts of a target that has been measured: from its log, its description of itself, its samples, and
 * this machine if it ran here. */
#pragma once

#include "harness/explain/facts/facts.h"
#include "harness/measure/gpu_placement.h"

/* `model_path` may be NULL. Release `facts` afterwards. */
void observe(Facts *facts, const RunningTarget *side, const char *model_path);
/* What the log of the side's latest start says that it got of the GPU. */
PlacementReader observe_placement;
