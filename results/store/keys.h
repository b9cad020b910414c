/* The keys by which figures are grouped. Stores hold them, so what goes into one can never change. */
#pragma once

#include "common/os/hash.h"
#include "results/record/run.h"

Hash key_of_host(const Host *host);
/* Of the hardware as an imported text names it, which may be NULL. */
Hash key_of_named_hardware(const char *name);
/* From what was asked for, never from what the target chose, so a changed default stays in its series.
 * `model` and `params` may be NULL. */
Hash key_of_series(Hash hardware, const char *model, const char *target, const cJSON *params,
                   const char *case_params);
/* Of ratios to a reference build, which leave out the hardware. */
Hash key_of_tracked_series(const char *target, const Case *spec);
