/* How much one target had to compete for the CPUs and memory while it was measured. */
#pragma once

#include "results/record/run.h"

/* Sums over the telemetry windows of the cases that send one request at a time. */
typedef struct {
    double seconds;         /* the length of the windows */
    double cpu_s, queued_s; /* the target's threads were running, and were waiting for a CPU */
    double others_s;        /* the CPU time of other programs */
    double stolen_s;        /* taken by the hypervisor */
    double throttled_s;     /* the control group's quota had run out */
    double paging_s;        /* the machine was stalled on memory */
    size_t windows, major_faults;
    size_t faulting_windows; /* the windows with many major faults */
    unsigned gpu_throttle;   /* NVML's bits for the reasons that the GPU slowed its clock */
    bool hides_gpu_throttle; /* there is a GPU that does not give those reasons */
} Contention;

Contention contention_of(const Run *run, size_t target_index);
/* The same for one result of the run. */
Contention contention_in(const Run *run, const Result *result);
/* The mean number of the target's threads that ran or waited for a CPU, whatever library started them. NaN if
 * its processes cannot be watched. */
double contention_busy_threads(const Contention *contention);
/* Whether those threads clearly outnumber the CPUs. */
bool contention_is_crowded(const Contention *contention, double cpus);
/* Whether the target ran, or waited to run, for long enough to judge the contention. */
bool contention_is_measured(const Contention *contention);
/* Whether other programs kept the target waiting. A difference between two of its cases may then be only
 * noise. */
bool contention_is_high(const Contention *contention);
/* The time that the target ran, as a fraction of the time that it ran or waited for a CPU; 1 if that is
 * unknown. */
double contention_running_fraction(const Contention *contention);
