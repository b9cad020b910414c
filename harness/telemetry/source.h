/* The interface of a source of telemetry, and the sources that there are.
 *
 * Each function that opens a source adds the source's sensors to the timeline, and returns NULL if it finds
 * none. A source is used by one thread at a time. `root` is "/", except in tests, which give a made-up /proc
 * and /sys. */
#pragma once

#include "common/os/clock.h"
#include "results/record/telemetry.h"

typedef struct TelemetrySource TelemetrySource;

struct TelemetrySource {
    /* Adds the source's new readings to the timeline. */
    void (*poll)(TelemetrySource *source, Timeline *timeline, int64_t now_ns);
    /* Tells the source the processes of the target whose window is beginning. May be NULL. */
    void (*set_processes)(TelemetrySource *source, const pid_t *pids, size_t count);
    void (*close)(TelemetrySource *source);
};

TelemetrySource *host_source_open(Timeline *timeline, const char *root, int64_t now_ns);
#define NVML_NO_GPU "no GPU was found"
/* If this returns NULL, `*absent` is the reason, which is NVML_NO_GPU unless something is broken. */
TelemetrySource *nvml_source_open(Timeline *timeline, const char **absent);
/* Whether an NVIDIA GPU is on the PCI bus, with or without a driver. */
bool nvidia_is_on_bus(const char *root);
TelemetrySource *amd_source_open(Timeline *timeline, const char *root);
TelemetrySource *intel_source_open(Timeline *timeline, const char *root);
/* Returns NULL with an error if the exporter does not answer, or lists no GPU. */
TelemetrySource *dcgm_source_open(Timeline *timeline, const char *url, double period_s, size_t target_index,
                                  Error *err);

/* Sets `eligible` for each NVIDIA sensor to whether CUDA sees that GPU. `visible` and `order` are the values
 * of CUDA_VISIBLE_DEVICES and CUDA_DEVICE_ORDER, and may be NULL. If it is not certain which GPU an entry
 * means, all of them count as visible. */
void nvml_visible(const Timeline *timeline, const char *visible, const char *order, bool *eligible);
