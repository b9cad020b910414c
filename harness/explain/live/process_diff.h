/* Compares the processes of two targets: their compiler flags and their shared libraries. */
#pragma once

#include "harness/measure/running_target.h"
#include "results/record/explanation.h"

/* Starts each target in turn, sends it a short request like those of `spec`, and adds how their builds and
 * libraries differ. */
bool diff_processes(RunningTarget sides[2], const Case *spec, Explanation *into, Error *err);
