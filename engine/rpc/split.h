/* A back end that splits the model's layers between rpc workers and this process, which runs the layers that
 * no worker holds. A batch passes through the stages in order, so it costs one round trip for each worker. */
#pragma once

#include "engine/backend/backend.h"

typedef struct {
    const BackendKind *kind; /* for the local layers, and for the workers that are started here */
    const char *model_path;
    /* Running workers, separated by '+' or ','; or NULL. */
    const char *addresses;
    /* Instead of `addresses`: how many local workers to start. They divide all the layers equally. */
    size_t workers;
    double timeout_s; /* how long a worker may take for one batch */
} SplitPlan;

/* Like backend_open. `config` must cover all of the model's layers. */
bool split_open(Backend *backend, const SplitPlan *plan, const ModelFile *model, const BackendConfig *config,
                Error *err);
