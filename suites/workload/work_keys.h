/* The suite keys that shape a workload's requests. A new one needs a field in WorkKeys, and a row here. */
#pragma once

#include "common/options/options.h"
#include "suites/workload/workload.h"

/* They fill a WorkKeys. */
extern const Option WORK_KEYS[];

/* Sets `*key` if it is 0. */
void key_default(int64_t *key, int64_t value);
/* Whether the case's workload lists the key. */
bool case_takes_key(const Case *spec, const char *key);
/* Adds the values of the keys that the case takes. */
void work_keys_add_params(const Case *spec, cJSON *params);
