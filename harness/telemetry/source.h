/* Where readings come from. Each `open` adds its sensors to the timeline, and returns NULL if it has none. A
 * source is used by one thread at a time. `root` stands for "/". */
#pragma once

#include "common/os/clock.h"
#include "results/record/telemetry.h"

typedef struct TelemetrySource TelemetrySource;

struct TelemetrySource {
    /* Adds what it can tell since its last poll. */
    void (*poll)(TelemetrySource *source, Timeline *timeline, int64_t now_ns);
    /* Names the processes whose window begins. May be NULL. */
    void (*watch)(TelemetrySource *source, const pid_t *pids, size_t count);
    void (*close)(TelemetrySource *source);
};

TelemetrySource *host_source_open(Timeline *timeline, const char *root, int64_t now_ns);
/* `*absent` is the reason if there is none: NVML_NO_GPU, unless something is broken. */
#define NVML_NO_GPU "no GPU was found"
TelemetrySource *nvml_source_open(Timeline *timeline, const char **absent);
/* Whether an NVIDIA GPU is on the PCI bus, with or without a driver. */
bool nvidia_is_on_bus(const char *root);
TelemetrySource *amd_source_open(Timeline *timeline, const char *root);
TelemetrySource *intel_source_open(Timeline *timeline, const char *root);
/* It fails if the exporter does not answer, or lists no GPU. */
TelemetrySource *dcgm_source_open(Timeline *timeline, const char *url, double period_s, size_t target_index,
                                  Error *err);

/* Sets, for each NVIDIA sensor, whether CUDA sees it under these values of CUDA_VISIBLE_DEVICES and
 * CUDA_DEVICE_ORDER, which may be NULL. Where an index cannot be matched to a GPU, all are taken as visible.
 */
void nvml_visible(const Timeline *timeline, const char *visible, const char *order, bool *eligible);
