/* Measures a change against its base, by the base's rules. */
#pragma once

#include "harness/gate/publish.h"
#include "harness/job/job.h"

/* `asked` is --base, or NULL. Whatever goes wrong is in the result, which the caller deletes. It holds no
 * token. */
cJSON *gate_run(Ci *ci, const PublishOptions *publishing, const char *asked, JobOptions options,
                GateSettings given);
