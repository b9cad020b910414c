/* These GPUs are read through Linux's drivers. For a Mac's own, see host_unread_gpu. */
#include "harness/telemetry/source.h"

bool nvidia_is_on_bus(const char *root) {
    (void)root;
    return false;
}

TelemetrySource *amd_source_open(Timeline *timeline, const char *root) {
    (void)timeline;
    (void)root;
    return NULL;
}

TelemetrySource *intel_source_open(Timeline *timeline, const char *root) {
    (void)timeline;
    (void)root;
    return NULL;
}
