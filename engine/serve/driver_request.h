/* One request to generate, in the driver protocol, from its JSON to the lines of its answer. */
#pragma once

#include "engine/serve/served_request.h"

/* Returns NULL if the request is invalid. Its generation has been initialised, and has read nothing yet. It
 * borrows its context from `json`. Each of its lines begins with `line_start`, which opens an object. */
ServedRequest *driver_request_open(Engine *engine, const cJSON *json, const char *line_start, Error *err);
/* Writes the last line of a finished request. */
void driver_request_write_done(ServedRequest *served);
