/* The gate builds and starts each commit as that commit's own tokpace.ini says, since a change may alter its
 * build. A recipe is one commit's reading of the target. The model is always the base's. */
#pragma once

#include "common/formats/json.h"
#include "harness/target/spec.h"

typedef struct Recipe Recipe;

typedef struct {
    const Project *project; /* the base's */
    const TargetSpec *base;
    bool named;               /* the command line names the target; otherwise each file's [gate] does */
    const char *head_version; /* borrowed; set it before recipes_for */
    Recipe *head, *others;
} Recipes;

/* Borrows the base's project and target. Call recipes_read_head next. */
void recipes_init(Recipes *recipes, const Project *project, const TargetSpec *base, bool named);
/* Reads the head's recipe from the file in the work tree. If the change removes the file, the head gets the
 * base's recipe. Adds a note for the user if the two files differ. */
bool recipes_read_head(Recipes *recipes, Strings *notes, Error *err);
/* NULL if the head has no file. */
const Project *recipes_head_project(const Recipes *recipes);
const TargetSpec *recipes_head(const Recipes *recipes);
/* The keys of the target that the head's file changes, as a list of {"key", "base", "head"} for the caller to
 * delete. A side that lacks the key has null. */
cJSON *recipes_changed_keys(const Recipes *recipes);
/* The target as this version's own file has it. A version whose file is missing or cannot be read gets the
 * head's. */
const TargetSpec *recipes_for(Recipes *recipes, const char *version);
void recipes_release(Recipes *recipes);
