/* Keeps the two sides' working threads on the same CPUs while they are sliced. The CPUs of a shared machine
 * slow down separately, so sides that each keep to their own would not share that noise.
 * A zeroed CpuPinning pins nothing. */
#pragma once

#include "common/os/affinity.h"
#include "harness/measure/running_target.h"
#include "harness/measure/thread_activity.h"

typedef struct {
    size_t places[2]; /* of one thread of each side, among that side's threads */
    size_t cpu;
    Thread pinned[2];
    CpuSet allowed[2]; /* before they were pinned */
} PinnedPair;

typedef struct {
    PinnedPair *pinned_pairs;
    size_t count;
    size_t thread_counts[2];
    bool taken;
} CpuPinning;

/* From a whole request to each side. The CPUs are those that the system chose for the base. There are no
 * seats unless both sides have as many working threads, each of which can have a CPU, and neither makes
 * threads during a request: those would inherit the pinning. */
void cpu_pinning_plan(CpuPinning *pinning, const ThreadActivity whole[2]);
/* Pins all of the threads, or none if the sides no longer match the plan. They stay so until they leave. */
void cpu_pinning_apply(CpuPinning *pinning, const RunningTarget sides[2]);
void cpu_pinning_undo(CpuPinning *pinning);
void cpu_pinning_release(CpuPinning *pinning);
