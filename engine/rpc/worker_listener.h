/* The accept loop of an rpc worker. It runs a back end's layers for one client at a time, and refuses other
 * clients meanwhile. */
#pragma once

#include "common/net/socket.h"
#include "common/util/progress.h"
#include "engine/backend/backend.h"

typedef struct {
    const Listener *listener;
    const char *key; /* NULL admits any client */
    double idle_s;
    const Progress *progress; /* gets one line when each client leaves */
} RpcHost;

/* Serves until a signal arrives. An error by a client closes only that client's connection. */
bool rpc_host_run(const RpcHost *host, Backend *backend, const ModelFile *model, Error *err);
