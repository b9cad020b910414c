/* Takes a sample together with a window of telemetry. A GPU's sensors update more slowly than most requests
 * finish, so the window is lengthened with further requests of the same case, which are not stored. The other
 * targets are idle meanwhile, so the window shows only this target's work. */
#pragma once

#include "harness/measure/timed_request.h"

/* A run or comparison takes this many windows for each case and target, unless a GPU metric is gated. */
enum { USUAL_WINDOWS = 3 };

/* Which GPUs the target could be using. */
TelemetrySite telemetry_site_of(const RunningTarget *side);
/* The GPU memory in use, in MB, or NaN if it is not known. `*is_own` is set to true if the amount is that of
 * the target's own processes, and to false if it is that of its whole devices. */
double telemetry_gpu_memory_mb(const RunningTarget *side, bool *is_own);
/* Like timed_request_whole, but it also gives the sample a window summary. The time that the further requests
 * took is added to `*lengthened_s`. */
bool telemetry_window_request(RunningTarget *side, const Case *spec, Sample sample, ThreadActivity *activity,
                              Result *result, double *lengthened_s, Error *err);
