/* The HTTP server. One thread alternates between the network and the model, so each token is sent as soon as
 * it is generated, and no other thread competes with the model's threads. All routes are answered between
 * batches. */
#pragma once

#include "common/net/socket.h"
#include "engine/runner/engine.h"

typedef struct {
    const char *model_name;
    const char *key; /* NULL admits any client */
    size_t queue;
    double timeout_s;
} ServerConfig;

/* Serves until a signal arrives or the back end fails. */
bool server_run(Engine *engine, const Listener *listener, const ServerConfig *config, Error *err);
