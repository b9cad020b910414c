/* A look inside two running targets: what they are made of, and where their CPU time goes. */
#pragma once

#include "harness/measure/running_target.h"
#include "results/record/explanation.h"

/* Starts each in turn, and adds how their builds and libraries differ. Where perf works, it sends each `spec`
 * for `seconds`, and adds the functions whose share grew most. */
bool inspect_pair(RunningTarget sides[2], const Case *spec, double seconds, Explanation *into, Error *err);
