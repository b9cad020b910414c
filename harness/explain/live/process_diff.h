/* Compares the processes of two targets: their compiler flags, their shared libraries, and their CPU
 * profiles. */
#pragma once

#include "harness/measure/running_target.h"
#include "results/record/explanation.h"

/* Starts each target in turn, and adds how their builds and libraries differ. If perf works, each target is
 * profiled for `seconds` while it serves `spec`, and the functions whose percentage grew most are added too.
 */
bool diff_processes(RunningTarget sides[2], const Case *spec, double seconds, Explanation *into, Error *err);
