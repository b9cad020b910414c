/* Adds CUDA's kernels, and the idle time between them, to a source of CPU samples. */
#pragma once

#include "harness/measure/running_target.h"
#include "harness/profile/sample_source.h"
#include "results/record/paired_profile.h"

/* Takes over `cpu`, and returns a source that also traces the starts of `sides` until it is closed. They must
 * be stopped at both times. `cpu` may be NULL, for the reason in `cpu_error`. On a machine without NVIDIA's
 * driver, `cpu` itself is returned. Closing adds to the result's notes whatever could not be traced. */
SampleSource *gpu_samples_join(SampleSource *cpu, const Error *cpu_error, RunningTarget sides[2],
                               PairedProfile *result);
