/* The work of `tokpace gate`: it measures a change against its base, with the base's suite and thresholds. */
#pragma once

#include "harness/gate/publish.h"
#include "harness/job/job.h"

/* `base_option` is --base, or NULL, and `settings` are the [gate] keys that the command line gave. It always
 * returns a result, which the caller releases: a failure is a result with an error. No secret is in it. */
GateResult gate_run(Ci *ci, const PublishOptions *publishing, const char *base_option, JobOptions options,
                    GateSettings settings);
