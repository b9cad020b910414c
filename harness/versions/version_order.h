/* The order of a project's versions, for its history. */
#pragma once

#include "results/record/history.h"
#include "suites/config/project.h"

/* Adds the first parents of `branch` with any tagged commit that was merged into them, and then the versions
 * that the targets fetch. Outside a repository there are only the latter. Also finds the commits' web
 * address. */
void version_order_read(History *history, const Project *project, const char *branch);
