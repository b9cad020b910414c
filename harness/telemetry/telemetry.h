/* Polls every source on a thread of its own, since a driver's call can take milliseconds. It polls less often
 * where that would cost more than its share of a core.
 *
 * Order: telemetry_open, any telemetry_add_exporter, telemetry_start, the rest, telemetry_close. */
#pragma once

#include "results/stats/summary/window_summary.h"

typedef struct Telemetry Telemetry;

/* Where a target's work can be. */
typedef struct {
    size_t target_index;
    bool is_local, has_exporter;
    const char *visible, *order; /* its CUDA_VISIBLE_DEVICES and CUDA_DEVICE_ORDER, or NULL */
} Site;

/* Finds this machine's sensors, and reads their idle levels. */
Telemetry *telemetry_open(void);
bool telemetry_add_exporter(Telemetry *telemetry, const char *url, double period_s, size_t target_index,
                            Error *err);
bool telemetry_start(Telemetry *telemetry, Error *err);
/* Why no GPU can be read there, or NULL. */
const char *telemetry_lacks_gpu(Telemetry *telemetry, const Site *site);
/* What was free on its GPUs before the run, or NaN. */
double telemetry_free_mib(Telemetry *telemetry, const Site *site);
/* Polls at once, and more often until the window ends. Returns when it began. */
int64_t telemetry_begin_window(Telemetry *telemetry, const pid_t *pids, size_t count);
/* Polls at once, and summarises up to now. `window` needs its start, spans, requests and processes. */
WindowSummary telemetry_summarise(Telemetry *telemetry, const Site *site, TelemetryWindow window);
void telemetry_end_window(Telemetry *telemetry);
/* Adds the points so far to `timeline`, and gives it the sensors. Not during a window. */
void telemetry_drain(Telemetry *telemetry, Timeline *timeline);
/* NULL is ignored. */
void telemetry_close(Telemetry *telemetry);
