/* How hard the machine was pressed while one target worked. */
#pragma once

#include "results/record/run.h"

/* Sums over the windows of one request at a time, in seconds. */
typedef struct {
    double seconds, cpu_s, queued_s, others_s, stolen_s, throttled_s, paging_s;
    size_t windows, faulting_windows, major_faults;
    unsigned gpu_throttle;
} Contention;

Contention contention_of(const Run *run, size_t target_index);
/* Whether the target wanted the CPUs for long enough to tell. */
bool contention_is_measured(const Contention *contention);
/* Whether other programs kept it waiting. A difference between two of its cases then shows no cause. */
bool contention_is_crowded(const Contention *contention);
/* Of the time in which it wanted a CPU, the part in which it had one; 1 if that is not known. */
double contention_running_share(const Contention *contention);
