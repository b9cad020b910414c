/* A request for embeddings, in OpenAI's API or the driver protocol. Its inputs are read one after another, in
 * one slot. Each vector has the length 1. */
#pragma once

#include "engine/serve/served_request.h"

/* `model_name` is NULL for the driver protocol. Returns NULL if the request is invalid. */
ServedRequest *embeddings_open(Engine *engine, const cJSON *json, const char *model_name, Error *err);
