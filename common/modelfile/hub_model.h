/* Chooses and fetches the files of a hub repository that make up one model. */
#pragma once

#include "common/os/progress.h"

typedef struct {
    char *path; /* a GGUF file, or a folder of safetensors; the caller frees it */
    char commit[41];
} HubModel;

/* Safetensors are taken if the repository has them and `type` is NULL or one that we can convert to.
 * Otherwise it is the GGUF file with `type` in its name: Q8_0 for NULL, or the only one.
 *
 * A model that is whole in the cache is used without asking the hub, so that measurements stay on the
 * same weights. */
bool hub_model_fetch(HubModel *model, const char *repository, const char *type, const Progress *progress,
                     Error *err);
