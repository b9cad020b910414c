/* Summarises the sensor readings of a telemetry window, in which one target served requests back to back. A
 * reading covers a stretch of time. It counts only if all of that lies within the window, or within one phase
 * of one request, so that no other work is blended in. */
#pragma once

#include "results/record/run.h"

extern const char WINDOW_TOO_SHORT[];

/* The time in which one request read its prompt, or generated. */
typedef struct {
    int64_t from_ns, to_ns;
    WindowPart part;
} PhaseSpan;

typedef struct {
    int64_t from_ns, to_ns;
    const PhaseSpan *spans;
    size_t span_count, requests;
    bool includes_loading;
    bool shared;       /* another target holds memory on the same GPUs */
    const pid_t *pids; /* the target's processes */
    size_t pid_count;
    const bool *eligible;         /* for each sensor: whether the target may be using it */
    const char *no_gpu, *no_host; /* the reason if no such sensor is eligible */
} TelemetryWindow;

/* The summary is of the GPUs on which the target's processes appear. If they appear on none, it is of the
 * eligible GPUs of the first maker. */
WindowSummary window_summarise(const Timeline *timeline, const TelemetryWindow *window);
/* The medians of the counted samples' windows, for the caller to free; NULL if there is none. */
WindowSummary *window_medians(const Result *result);
/* Fails unless the window shows that work reached the GPU. `window_summary` may be NULL. */
bool window_shows_gpu(const WindowSummary *window_summary, Error *err);
