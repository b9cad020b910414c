/* Finds the dialect of a server among the presets. A Dialect says how a server differs from OpenAI's API. */
#pragma once

#include "common/formats/json.h"
#include "suites/config/presets.h"

/* GETs a route of the server. Returns the answer for the caller to delete, or NULL. */
typedef cJSON *RouteGetter(const void *server, const char *route);

/* Identifies a server by the "owned_by" of its models, which may be NULL, or else by probing each preset's
 * info route. Returns the unknown engine's dialect if nothing matches. `*info` gets the server's description
 * of itself for the caller to delete, or NULL. */
const Dialect *dialect_identify(const char *owned_by, RouteGetter *get, const void *server, cJSON **info);
