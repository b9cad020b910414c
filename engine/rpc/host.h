/* A worker's connections: it runs a back end's layers for one client at a time, and turns others away. */
#pragma once

#include "common/net/socket.h"
#include "common/os/progress.h"
#include "engine/backend/backend.h"

typedef struct {
    const Listener *listener;
    const char *key; /* NULL admits anyone */
    double idle_s;
    const Progress *progress; /* gets a line for each client */
} RpcHost;

/* Returns after an interrupt. A client's fault ends only its own connection. */
bool rpc_host_run(const RpcHost *host, Backend *backend, const ModelFile *model, Error *err);
