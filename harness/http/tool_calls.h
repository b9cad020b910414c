/* Puts a reply's tool calls together from the pieces in which a server streams them. */
#pragma once

#include "common/formats/json.h"

/* `pieces` is the member "tool_calls" of one message, or NULL. `*calls` becomes an array of {"name",
 * "arguments"}, for the caller to delete. The pieces' text is also appended to `text`. */
void tool_calls_add(cJSON **calls, const cJSON *pieces, Buf *text);
