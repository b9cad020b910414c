/* The rpc client: runs batches through the layers of one remote worker. Errors name the worker. */
#pragma once

#include "engine/rpc/wire.h"

typedef struct {
    char *address;
    double timeout_s; /* for one batch */
    Wire wire;
    LayerRange layers;
    cJSON *offer;
    const ModelShape *shape;
    WireItem *items;
} RpcClient;

/* Checks that the worker has the same model, and limits large enough for `config`. Takes ownership of `fd`, a
 * connection to the worker; with -1 it connects to `address`. Close `client` afterwards, even on failure. */
bool rpc_client_open(RpcClient *client, const char *address, int fd, double timeout_s, const ModelFile *model,
                     const BackendConfig *config, Error *err);
/* The batch's layers must be exactly the worker's. After a failure the connection is shut down. */
bool rpc_client_forward(RpcClient *client, const Batch *batch, Error *err);
bool rpc_client_copy_prefix(RpcClient *client, PrefixCopy copy, Error *err);
/* If the connection has ended, this sets `*kv_lost` and connects again. */
bool rpc_client_reconnect(RpcClient *client, bool *kv_lost, Error *err);
void rpc_client_close(RpcClient *client);
