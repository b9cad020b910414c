/* A sample with a window of telemetry. A GPU's sensors are slower than most requests, so the window is
 * lengthened with more requests like it, which are not stored. The other sides rest meanwhile, so the window
 * is this side's alone. */
#pragma once

#include "harness/measure/timed_request.h"

/* A run or comparison takes this many windows of each case and side, unless a GPU metric is gated. */
enum { USUAL_WINDOWS = 3 };

Site telemetry_site_of(const RunningTarget *side);
/* The GPU memory in use by the side's own processes if `*own` comes back true, or else on its devices as a
 * whole. In MB, or NaN. */
double telemetry_gpu_memory_mb(const RunningTarget *side, bool *own);
/* As timed_request_whole. Adds the time of the further requests to `*lengthened_s`. */
bool telemetry_window_request(RunningTarget *side, const Case *spec, Sample sample, ThreadActivity *activity,
                              Result *result, double *lengthened_s, Error *err);
