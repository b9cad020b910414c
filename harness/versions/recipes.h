/* One target as each commit's own tokpace.ini builds and starts it. The model stays that of the base. */
#pragma once

#include "common/formats/json.h"
#include "harness/target/spec.h"

typedef struct Recipe Recipe;

/* Set the first three fields, call recipes_read_head, and zero the rest. It borrows them. */
typedef struct {
    const Project *project; /* the base's */
    const TargetSpec *base;
    bool named; /* on the command line, and not by each file for itself */
    const char *head_version;
    Recipe *head, *others;
} Recipes;

/* From the file in the work tree, or the base's if there is none. Adds a note if they differ. */
bool recipes_read_head(Recipes *recipes, Strings *notes, Error *err);
/* NULL if the head has no file. */
const Project *recipes_head_project(const Recipes *recipes);
const TargetSpec *recipes_head(const Recipes *recipes);
/* The keys of the target that the head's file changes, as a list of {"key", "base", "head"} for the caller to
 * delete. A side that lacks the key has null. */
cJSON *recipes_changed_keys(const Recipes *recipes);
/* A commit whose file is missing or cannot be read gets the head's. */
const TargetSpec *recipes_for(Recipes *recipes, const char *version);
void recipes_release(Recipes *recipes);
