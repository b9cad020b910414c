/* Collects readings of the GPUs and the host during a run. Every source is polled on one background thread,
 * since a call to a driver can take milliseconds. Polling slows down where it would cost too much CPU time.
 *
 * A window is a span of time in which one target is working, and for which a summary is wanted. Sources are
 * polled more often during a window.
 *
 * Call telemetry_open, then any telemetry_add_exporter, then telemetry_start, and telemetry_close last. */
#pragma once

#include "results/stats/summary/window_summary.h"

typedef struct Telemetry Telemetry;

/* Where a target runs, which decides the sensors that can show its work. */
typedef struct {
    size_t target_index;
    bool is_local;               /* it runs on this machine */
    bool has_exporter;           /* its GPUs are read from a DCGM exporter */
    const char *visible, *order; /* its CUDA_VISIBLE_DEVICES and CUDA_DEVICE_ORDER, or NULL */
} TelemetrySite;

/* Finds this machine's sensors, and reads how busy they are before the run. */
Telemetry *telemetry_open(void);
/* Adds the GPUs of one target's DCGM exporter, which collects new values every `period_s`. */
bool telemetry_add_exporter(Telemetry *telemetry, const char *url, double period_s, size_t target_index,
                            Error *err);
/* Starts the background thread. */
bool telemetry_start(Telemetry *telemetry, Error *err);
/* The reason why no GPU can be read for the site, or NULL if one can. */
const char *telemetry_lacks_gpu(Telemetry *telemetry, const TelemetrySite *site);
/* The memory that was free on the site's GPUs before the run, or NaN if that is not known. */
double telemetry_free_mib(Telemetry *telemetry, const TelemetrySite *site);
/* Begins a window for the target with these processes. It polls at once, and returns the time of that poll.
 */
int64_t telemetry_begin_window(Telemetry *telemetry, const pid_t *pids, size_t count);
/* Polls at once, and summarises the window up to now. This fills in the window's `to_ns`, `eligible`,
 * `no_gpu` and `no_host`; the caller sets the rest. */
WindowSummary telemetry_summarise(Telemetry *telemetry, const TelemetrySite *site, TelemetryWindow window);
void telemetry_end_window(Telemetry *telemetry);
/* Moves the readings so far to `timeline`, and copies any sensors that it lacks. Do not call this during a
 * window, whose summary needs those readings. */
void telemetry_drain(Telemetry *telemetry, Timeline *timeline);
/* NULL is ignored. */
void telemetry_close(Telemetry *telemetry);
