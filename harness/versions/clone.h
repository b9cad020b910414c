/* Our lasting clone of the user's repository, which is only read.
 *
 * The clone has its building path only during a build. At other times it is parked, so a path into it that a
 * build has baked in leads nowhere, and never to another version's files. */
#pragma once

#include "harness/target/target.h"

typedef struct {
    char *source, *prefix; /* the user's repository, and the project's folder within it */
    char *home, *parked, *building;
    Strings version;       /* the commit, and then its pins */
    const char *artifacts; /* NULL unless the caller sets them after opening it */
} Clone;

/* Changes nothing on disk. Release `clone` afterwards, even on failure. */
bool clone_open(Clone *clone, const char *project_folder, const char *version, Error *err);
/* Puts the parked clone at its version. Sets `*broken` if that version's submodules cannot be had. */
bool clone_check_out(const Clone *clone, Target *target, bool *broken, Error *err);
/* Checks out, removes what earlier builds left that could pass for this one's work, and moves to the building
 * path. `recipe` stands for all that decides a build besides its sources; NULL starts from nothing. */
bool clone_begin_build(const Clone *clone, Target *target, const char *recipe, bool *broken, Error *err);
/* Parks it. `recipe` is NULL if the build was cut short, and the next one then starts from nothing. */
void clone_end_build(const Clone *clone, const char *recipe);
void clone_release(Clone *clone);
