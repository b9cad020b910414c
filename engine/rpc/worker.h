/* The worker's side of the rpc protocol. For each client, call rpc_worker_admit, and then
 * rpc_worker_answer whenever a message arrives. After a failure the connection must be closed. */
#pragma once

#include "common/os/page_alloc.h"
#include "engine/rpc/wire.h"

typedef struct {
    Backend *backend;
    char *offer;
    WireItem *received;
    BatchItem *items;
    PageBlock hidden_states, logits;
} RpcWorker;

/* Close `worker` afterwards, even on failure. */
bool rpc_worker_open(RpcWorker *worker, Backend *backend, const ModelFile *model, Error *err);
/* Does the handshake. A NULL `key` admits any client. */
bool rpc_worker_admit(const RpcWorker *worker, Wire *wire, const char *key, Error *err);
bool rpc_worker_answer(const RpcWorker *worker, Wire *wire, Error *err);
void rpc_worker_close(RpcWorker *worker);
