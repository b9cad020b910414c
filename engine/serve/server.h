/* The HTTP server. One thread takes turns between the network and the model, so a token is sent as soon as it
 * is made, and nothing competes with the model's threads. Other routes are answered between two batches. */
#pragma once

#include "common/net/socket.h"
#include "engine/runner/engine.h"

typedef struct {
    const char *model_name;
    const char *key; /* NULL admits anyone */
    size_t queue;
    double timeout_s;
} ServerConfig;

/* Returns after an interrupt, or when the back end fails. */
bool server_run(Engine *engine, const Listener *listener, const ServerConfig *config, Error *err);
