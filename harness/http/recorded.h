/* Adds what a replayed request holds beyond text and samplers to the JSON that is sent, in the API's own
 * form. */
#pragma once

#include "harness/http/endpoint.h"

/* `message` has its role and its text. This adds the images, tool calls and names of `recorded`. */
void recorded_add_to_message(cJSON *message, const cJSON *recorded, Api api);
/* Adds the tools, the format of the reply, the stop words and the like. */
void recorded_add_to_body(cJSON *body, const cJSON *recorded, Api api);
