/* From a timeline to what one target's window shows. A reading counts only if all the time that it may speak
 * of lies within the window, or within one stretch of a phase, so no other work is blended in. */
#pragma once

#include "results/record/run.h"

extern const char WINDOW_TOO_SHORT[];

typedef struct {
    int64_t from_ns, to_ns;
    WindowPart part;
} PhaseSpan;

typedef struct {
    int64_t from_ns, to_ns;
    const PhaseSpan *spans; /* of its requests' phases */
    size_t span_count, requests;
    bool includes_loading, shared; /* the latter if another target holds memory on its GPUs */
    const pid_t *pids;             /* the target's */
    size_t pid_count;
    const bool *eligible;         /* for each sensor: whether the target may be using it */
    const char *no_gpu, *no_host; /* the reason if no such sensor is eligible */
} TelemetryWindow;

/* The GPUs are those on which the target's processes show, or else the eligible ones of the first kind. */
WindowSummary window_summarise(const Timeline *timeline, const TelemetryWindow *window);
/* The medians of the counted samples' windows, for the caller to free; NULL if there is none. */
WindowSummary *window_medians(const Result *result);
/* Fails unless the window shows that work reached the GPU. `sensed` may be NULL. */
bool window_shows_gpu(const WindowSummary *window_summary, Error *err);
