/* The worker's side of the wire. For each client: admit, and then run a batch whenever one comes. After a
 * failure the connection is of no more use. */
#pragma once

#include "common/os/page_alloc.h"
#include "engine/rpc/wire.h"

typedef struct {
    Backend *backend;
    char *offer;
    WireItem *received;
    BatchItem *items;
    PageBlock hidden, logits;
} RpcWorker;

/* Close `worker` afterwards, even on failure. */
bool rpc_worker_open(RpcWorker *worker, Backend *backend, const ModelFile *model, Error *err);
/* A NULL `key` admits anyone. */
bool rpc_worker_admit(const RpcWorker *worker, Wire *wire, const char *key, Error *err);
bool rpc_worker_run_batch(const RpcWorker *worker, Wire *wire, Error *err);
void rpc_worker_close(RpcWorker *worker);
