/* Posts a gate's result to the forge: a commit status, and one comment that later runs update. */
#pragma once

#include "ci/forge.h"
#include "common/util/progress.h"
#include "results/gate/result.h"

/* Tries both the status and the comment, and fails if either failed. `name` tells several gates on one pull
 * request apart, and may be NULL. The result may be a stranger's, so the pull request that it names gets a
 * comment only if the forge confirms that its newest commit is this job's. */
bool post_result(Forge *forge, const GateResult *result, const char *name, const Progress *progress,
                 Error *err);
/* Asks the forge for the pull request's labels, and adds them to `ci`, which must be `forge->ci`. */
bool post_read_labels(Forge *forge, Ci *ci, Error *err);
