/* Restores stored samples, as far as their timings need. */
#pragma once

#include "results/store/sql_row.h"
#include "results/store/store.h"

/* From the columns arrivals, flags, prompt_tokens and cached_tokens. It has no arrivals if the stored ones
 * are damaged. Release it afterwards. */
Sample stored_sample(const SqlRow *row);
/* Gives `result` one target's samples of a case, with their earlier requests and their memory, and nothing
 * else. Warm-ups, rounds under load and samples that are not whole are left out. Release it afterwards, even
 * on failure. */
bool stored_result_read(Store *store, const char *run_id, size_t case_no, size_t target_no, Result *result,
                        Error *err);
void stored_result_release(Result *result);
