/* Keeps the two sides' working threads on the same CPUs while they are sliced. The CPUs of a shared machine
 * slow down separately, so sides that each keep to their own would not share that noise.
 * A zeroed Seating pins nothing. */
#pragma once

#include "common/base/affinity.h"
#include "harness/measure/side.h"
#include "harness/measure/watch.h"

typedef struct {
    size_t places[2]; /* of one thread of each side, among that side's threads */
    size_t cpu;
    Thread pinned[2];
    CpuSet allowed[2]; /* before they were pinned */
} Seat;

typedef struct {
    Seat *seats;
    size_t count;
    size_t thread_counts[2];
    bool taken;
} Seating;

/* From a whole request to each side. The CPUs are those that the system chose for the base. There are no
 * seats unless both sides have as many working threads, each of which can have a CPU, and neither makes
 * threads during a request: those would inherit the pinning. */
void seating_plan(Seating *seating, const Watch whole[2]);
/* Pins all of the threads, or none if the sides no longer match the plan. They stay so until they leave. */
void seating_take(Seating *seating, const Side sides[2]);
void seating_leave(Seating *seating);
void seating_release(Seating *seating);
