/* Combines the results of a job's shards into the result that the whole job would have had. */
#pragma once

#include "results/gate/result.h"

/* Takes `shards`, a JSON array with each shard's result in order. An item that is not an object stands for a
 * shard that is missing or did not finish, which makes the whole an error.
 *
 * The worst shard gives the verdict, the summary and every other single member. The lists (rows, findings and
 * so on) are joined, without repeats. */
GateResult gate_combine_shards(cJSON *shards);
