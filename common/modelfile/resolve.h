/* Turns a model's name into a path, downloading, converting or generating it the first time. */
#pragma once

#include "common/util/progress.h"

#define DEFAULT_MODEL "hf:HuggingFaceTB/SmolLM2-135M-Instruct:q8_0"
#define FALLBACK_MODEL "synthetic:135m:q8_0"
#define MODEL_HELP "GGUF file, safetensors folder, hf:OWNER/NAME[:TYPE] or synthetic:SHAPE[:TYPE]"

typedef struct {
    char *name;
    char *path;            /* absolute */
    char *fallback_reason; /* why the default model was not available, or NULL */
} ResolvedModel;

/* Whether `name` is a path, and not a hub or synthetic name. */
bool model_name_is_path(const char *name);
/* A NULL `name` means DEFAULT_MODEL. Only in that case may FALLBACK_MODEL be used instead, with a warning.
 * Release `model` afterwards, even on failure. */
bool model_resolve(ResolvedModel *model, const char *name, const Progress *progress, Error *err);
void resolved_model_release(ResolvedModel *model);
