/* Reads the log probabilities that servers and drivers send, into the form of a sample's `logprobs`.
 * Malformed entries are left out. */
#pragma once

#include "common/formats/json.h"

/* Adds one position to `*positions`, which is made if it is NULL. `entry` is OpenAI's {"token", "logprob",
 * "top_logprobs":[{"token","logprob"}]}, which Ollama and the driver protocol share. */
void logprobs_add_entry(cJSON **positions, const cJSON *entry);
/* Adds those of a "logprobs" member: a list of such entries, an object with that list as its "content", or
 * the parallel lists of OpenAI's completions route. */
void logprobs_add_all(cJSON **positions, const cJSON *logprobs);
