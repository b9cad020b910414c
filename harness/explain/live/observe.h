/* The facts of a target that has been measured: from its log, its description of itself, its samples, and
 * this machine if it ran here. */
#pragma once

#include "harness/explain/facts.h"
#include "harness/measure/side.h"

/* `model_path` may be NULL. Release `facts` afterwards. */
void observe(Facts *facts, const Side *side, const char *model_path);
