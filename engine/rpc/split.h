/* A back end whose layers lie with rpc workers, and here where no worker has them. A batch passes through
 * each part in turn, so it costs one round trip for each worker. */
#pragma once

#include "engine/backend/backend.h"

typedef struct {
    const BackendKind *kind; /* for the layers here, and for the workers that it starts */
    const char *model_path;
    const char *addresses; /* of running workers, with '+' or ',' between them; or NULL */
    size_t workers;        /* to start, in place of those, with equal shares of all the layers */
    double patience_s;     /* for a worker to run a batch */
} SplitPlan;

/* As backend_open, for all of the model's layers. */
bool split_open(Backend *backend, const SplitPlan *plan, const ModelFile *model, const BackendConfig *config,
                Error *err);
