/* Turns the work tree into a version that can be built: its latest commit, plus a snapshot of its uncommitted
 * changes. Those are the changes to tracked files, submodules included, and the untracked files that git does
 * not ignore. The snapshot is a copy, so later edits do not count, and the work tree is only read. */
#pragma once

#include "harness/target/spec.h"

/* The text of that version, to be freed, or NULL on failure. `commit` is HEAD, and for a clean tree it is the
 * whole version. Hold the cache's lock. */
char *snapshot_version(const Project *project, const char *commit, const char *artifacts, Error *err);
/* Gives that version to a target that would otherwise be built in the work tree. Other targets stay as they
 * are. */
bool snapshot_take(TargetSpec *spec, const Project *project, Error *err);
/* The folder, to be freed, that holds the snapshots of the repository at `source`. */
char *snapshots_folder(const char *source);
