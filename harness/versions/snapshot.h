/* The work tree as a version: its commit, and a pin that stands for its uncommitted changes. Those are the
 * changes to tracked files, submodules included, and the untracked files that git does not ignore. The work
 * tree is only read. */
#pragma once

#include "harness/target/spec.h"

/* The path of that pin. Its value is a hash of the changes, which keys the build. */
#define SNAPSHOT_PIN ".."

/* That version, to be freed, where `commit` is HEAD; NULL on failure. It copies the changes aside, so that
 * later edits do not count. Hold the machine's lock. */
char *snapshot_version(const Project *project, const char *commit, const char *artifacts, Error *err);
/* Gives it to a target that would be built in the work tree. Others are left as they are. */
bool snapshot_take(TargetSpec *spec, const Project *project, Error *err);
/* Adds a script that applies the changes whose hash is $want to a checkout of their commit. It also needs
 * $source and $home. */
void snapshot_add_overlay(Buf *script);
