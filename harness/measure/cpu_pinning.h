/* Pins the two sides' working threads to the same CPUs while they are sliced. The CPUs of a shared machine
 * slow down independently of each other, so sides that ran on different CPUs would meet different noise. A
 * zeroed CpuPinning pins nothing. */
#pragma once

#include "common/os/affinity.h"
#include "harness/measure/running_target.h"
#include "harness/measure/thread_activity.h"

/* One thread of each side, and the CPU that the two take turns on. */
typedef struct {
    size_t indexes[2]; /* of the thread among its side's threads, which stays valid across restarts */
    size_t cpu;
    Thread threads[2]; /* while they are pinned */
    CpuSet allowed[2]; /* the CPUs that they could use before */
} PinnedPair;

typedef struct {
    PinnedPair *pairs;
    size_t count;
    size_t thread_counts[2]; /* how many threads each side had when the plan was made */
    bool is_applied;
} CpuPinning;

/* Plans from one whole request to each side, and prefers the CPUs that the system chose for base. The plan is
 * empty unless both sides have the same number of working threads, and there is a CPU for each. It is also
 * empty if a side creates threads during a request, since those would inherit the pinning. */
void cpu_pinning_plan(CpuPinning *pinning, const ThreadActivity whole[2]);
/* Pins all of the planned threads until cpu_pinning_undo, or none if the sides no longer match the plan. */
void cpu_pinning_apply(CpuPinning *pinning, const RunningTarget sides[2]);
void cpu_pinning_undo(CpuPinning *pinning);
void cpu_pinning_release(CpuPinning *pinning);
