/* A worker that this process starts on loopback, and that ends with it. Its messages go to standard error. */
#pragma once

#include "common/os/child.h"
#include "engine/backend/backend.h"

/* How a server's first line begins. Its address follows. */
#define LISTENING "listening on "

/* It holds `config->layers`. End it with child_stop. */
bool local_worker_start(Child *child, const char *model_path, const char *backend,
                        const BackendConfig *config, Error *err);
/* Waits until it listens. The caller frees the address, which is NULL on failure. */
char *local_worker_address(const Child *child, Error *err);
