/* The models of a server that has several, or that unloads them. */
#pragma once

#include "harness/http/endpoint.h"

/* Whether a name in a server's list is the model `name`. Either may be NULL. */
bool served_model_is(const char *listed, const char *name);
/* The entry of the JSON list whose member `key` names the model, or NULL. */
const cJSON *served_model_entry(const cJSON *list, const char *key, const char *name);
/* The model that takes turns with the endpoint's own: `wanted`, or for NULL the only other one that the
 * server lists. The name is borrowed. If there is none, the error's kind is ERROR_REFUSED. */
const char *served_model_other(const Endpoint *endpoint, const char *wanted, Error *err);
/* Asks the server, in a way that loads nothing. Returns SAMPLE_MODEL_LOADED, SAMPLE_MODEL_UNLOADED, or 0 if
 * it does not say. */
unsigned served_model_state(const Endpoint *endpoint, const char *name);
