/* Telling the forge of a gate's result: one comment, kept up to date, and a commit status. */
#pragma once

#include "ci/forge.h"
#include "common/os/progress.h"

/* `name` tells several gates on one pull request apart, and may be NULL. Tries both, and fails if either did.
 * The result may be a stranger's, so the pull request that it names is used only if the forge confirms it. */
bool post_result(Forge *forge, const cJSON *result, const char *name, const Progress *progress, Error *err);
/* Adds the pull request's labels to `ci`, which is the forge's own. */
bool post_read_labels(Forge *forge, Ci *ci, Error *err);
