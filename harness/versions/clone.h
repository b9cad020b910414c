/* Our own clone of the user's repository, in which versions are built. It lasts, so that builds are
 * incremental. The user's repository is only read.
 *
 * The clone is at the path `building` only during a build, and at `parked` otherwise. So a path that a build
 * has baked into a program leads nowhere afterwards, and never to another version's files. */
#pragma once

#include "harness/target/target.h"
#include "harness/versions/pinned_version.h"

typedef struct {
    char *source; /* the top of the user's repository */
    char *prefix; /* the project's folder within a repository */
    char *home;   /* the folder of the cache that holds the clone and our notes on it */
    char *parked, *building;
    PinnedVersion version; /* what is to be checked out */
} Clone;

/* Changes nothing on disk. Release `clone` afterwards, even on failure. */
bool clone_open(Clone *clone, const char *project_folder, const char *version, Error *err);
/* Puts the parked clone at its version. Sets `*broken` if the version's submodules or pins cannot be had. */
bool clone_check_out(const Clone *clone, Target *target, bool *broken, Error *err);
/* Checks out, removes what earlier builds left that could pass for this build's work, and moves the clone to
 * `building`. `artifacts` may be NULL. `recipe` stands for all that decides a build besides its sources. The
 * build starts from nothing if the recipe is NULL or differs from the last one. */
bool clone_begin_build(const Clone *clone, Target *target, const char *artifacts, const char *recipe,
                       bool *broken, Error *err);
/* Parks the clone. Give a NULL `recipe` if the build was cut short, so that the next one starts
 * from nothing. */
void clone_end_build(const Clone *clone, const char *recipe);
void clone_release(Clone *clone);
