/* The sources that need Linux's drivers find nothing on macOS. A Mac's own GPU is not read either, and
 * host_unread_gpu tells the user so. */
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
