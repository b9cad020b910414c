/* Works out a target's commands, by filling in their placeholders. */
#pragma once

#include "harness/target/spec.h"

/* What is kept of the build of `engine@REV`. */
#define ENGINE_ARTIFACTS "build/measured/bin/*"

/* Sets the target's commands, environment and server. The model's path and hash are NULL if the target takes
 * no model file. Returns the build or fetch command for the caller to free, or NULL. */
char *launch_fill(const TargetSpec *spec, const char *model_path, const char *model_hash, Target *target);
