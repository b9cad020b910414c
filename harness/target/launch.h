/* A target's commands, with their placeholders filled in. */
#pragma once

#include "harness/target/spec.h"

/* What `engine@REV` builds and keeps. */
#define ENGINE_BUILD                                                                                         \
    "cmake -B build/measured -DCMAKE_BUILD_TYPE=Release && cmake --build build/measured --parallel "         \
    "\"$(getconf _NPROCESSORS_ONLN)\" --target tokpace-engine"
#define ENGINE_ARTIFACTS "build/measured/bin/*"

/* Sets the target's commands, environment and server. The model's path and hash are NULL if it takes no file.
 * Returns the build or fetch command for the caller to free, or NULL. */
char *launch_fill(const TargetSpec *spec, const char *model_path, const char *model_hash, Target *target);
