/* Collects the facts about a target that has been measured. They come from its log, its description of
 * itself, its samples, and this machine if the target ran here. */
#pragma once

#include "harness/explain/facts/facts.h"
#include "harness/measure/gpu_placement.h"

/* `model_path` may be NULL. Release `facts` afterwards. */
void collect_facts(Facts *facts, const RunningTarget *side, const char *model_path);
/* Reads how much of the model is on the GPU from the log of the target's latest start. */
PlacementReader placement_from_log;
