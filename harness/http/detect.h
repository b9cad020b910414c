/* Finds out which engine a server is, which model to ask it for, and which form of request it accepts. */
#pragma once

#include "harness/http/endpoint.h"

typedef struct {
    const char *name; /* or NULL */
    bool is_name; /* the name was given as a served model's name, and not as a file or one of tokpace's models
                   */
} WantedModel;

/* Sets the endpoint's dialect and model, and its API unless the user gave one. `native` allows Ollama's own
 * API to be chosen. Returns a description with "engine", "version", "settings" and "model", for the caller to
 * delete, or NULL on failure. If the server does not list the wanted name, "lists_only" has the names that it
 * does list. */
cJSON *detect_server(Endpoint *endpoint, WantedModel wanted, bool native, Error *err);
/* Has the server generate one token, which also loads a model that is loaded on first use. If the server
 * refuses the route or the request's non-standard members, the endpoint is changed to do without them.
 * `*status` is set as by endpoint_probe. */
bool detect_first_token(Endpoint *endpoint, double timeout_s, long *status, Error *err);
/* Adds the settings that are known only after detect_first_token. */
void detect_loaded_settings(const Endpoint *endpoint, cJSON *description);
/* Asks again for the settings that a server chooses at each start, such as the size of its cache. */
void detect_refresh_settings(const Endpoint *endpoint, cJSON *description);
