/* What one side's GPUs did, and when. These are pure functions.
 *
 * Push the work into a zeroed value, call gpu_timeline_finish, ask it any number of times, and release it. */
#pragma once

#include "harness/profile/sample_source.h"

/* A kernel or a copy, between two times of the monotonic clock. */
typedef struct {
    int64_t from_ns, to_ns;
    const char *name; /* fit for a Frame, and borrowed */
    uint32_t process, device, stream;
} GpuWork;

typedef struct GpuTimeline {
    GpuWork *work;
    size_t count;
    struct BusyStretch *stretches;
    size_t stretch_count;
} GpuTimeline;

/* Puts the work in order. A kernel can be launched early, to wait on the GPU for the one before it in its
 * stream. That wait is taken off it here, or else it would seem to grow along with the other. */
void gpu_timeline_finish(GpuTimeline *timeline);
/* The time between the two in which no GPU worked. That is all of it if `timeline` is NULL, and 0 if the
 * second time is not the later. */
int64_t gpu_timeline_idle_ns(const GpuTimeline *timeline, int64_t from_ns, int64_t to_ns);
/* Adds to the turn's profile the part of each piece of work that lies in the turn, and the idle time. */
void gpu_timeline_add_turn(const GpuTimeline *timeline, const Turn *turn);
void gpu_timeline_release(GpuTimeline *timeline);
