/* Chooses and fetches the files of a hub repository that make up one model. */
#pragma once

#include "common/util/progress.h"

typedef struct {
    char *path; /* a GGUF file, or a folder of safetensors; the caller frees it */
    char commit[41];
} HubModel;

/* Fetches the safetensors files if the repository has them, and `type` is either NULL or a type that
 * gguf_convert can write. Otherwise fetches the GGUF file that has `type` in its name. With a NULL `type`,
 * that is the Q8_0 file, or else the repository's only GGUF file.
 *
 * A model that is complete in the cache is used without asking the hub, so that later measurements use the
 * same weights. */
bool hub_model_fetch(HubModel *model, const char *repository, const char *type, const Progress *progress,
                     Error *err);
