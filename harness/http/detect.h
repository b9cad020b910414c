/* Finds out what a server is, which model to ask for, and which form of request it takes. */
#pragma once

#include "harness/http/endpoint.h"

typedef struct {
    const char *name; /* or NULL */
    bool is_name;     /* it was given as a served name, and not as a file or one of tokpace's models */
} WantedModel;

/* Sets the endpoint's dialect, model and, if that is open, its API. `native` is whether Ollama's own may be
 * chosen. Returns a description with "engine", "version", "settings" and "model", to be deleted; NULL on
 * failure. It has "lists_only" too if the server does not list the name. */
cJSON *detect_server(Endpoint *endpoint, WantedModel wanted, bool native, Error *err);
/* Has it generate one token, which also loads a model that is loaded on first use. Where the server refuses
 * the route or our extensions, the endpoint is changed to do without. `*status` is as for endpoint_probe. */
bool detect_first_token(Endpoint *endpoint, double timeout_s, long *status, Error *err);
/* Adds the settings that are known only after that. */
void detect_loaded_settings(const Endpoint *endpoint, cJSON *description);
/* Asks again for the settings that a server chooses at each start, such as the size of its cache. */
void detect_refresh_settings(const Endpoint *endpoint, cJSON *description);
