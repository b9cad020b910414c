/* Puts a project's versions in order, for its history. */
#pragma once

#include "results/record/history.h"
#include "suites/config/project.h"

/* Adds the first parents of `branch`, along with any tagged commit that was merged into them. Then adds the
 * versions of targets whose source is not the repository; outside a repository there are only those. Also
 * finds the web address of the commits. */
void version_order_read(History *history, const Project *project, const char *branch);
/* Adds the releases of the presets whose points the history has. Call it once the series are read. */
void version_order_add_presets(History *history);
