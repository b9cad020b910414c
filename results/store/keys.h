/* The hashes by which figures are grouped into series. Stores hold them, so what goes into a key can never
 * change. */
#pragma once

#include "common/util/hash.h"
#include "results/record/run.h"

Hash key_of_host(const Host *host);
/* The key of the hardware that an imported text names. `name` may be NULL. */
Hash key_of_named_hardware(const char *name);
/* This key is made from what was asked for, never from what the target chose, so that a changed default stays
 * in its series. `model` and `params` may be NULL. */
Hash key_of_series(Hash hardware, const char *model, const char *target, const cJSON *params,
                   const char *case_params);
/* The key of a series of ratios to a reference build. Ratios hold across machines, so it leaves out the
 * hardware. */
Hash key_of_tracked_series(const char *target, const Case *spec);
