/* Starts an rpc worker as a child process on loopback. The worker ends with this process, and writes its
 * messages to standard error. */
#pragma once

#include "common/os/child.h"
#include "engine/backend/backend.h"

/* The start of a server's first line of output. The address follows. */
#define LISTENING "listening on "

/* The worker holds `config->layers`. End it with child_stop. */
bool local_worker_start(Child *child, const char *model_path, const char *backend,
                        const BackendConfig *config, Error *err);
/* Waits until the worker listens, and returns its address for the caller to free. Returns NULL on failure. */
char *local_worker_address(const Child *child, Error *err);
