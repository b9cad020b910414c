/* A target as the user names it: driver:COMMAND, NAME[,key=value...][@REV] where NAME is "engine" or a
 * target of tokpace.ini, or a revision alone. Reading one starts and builds nothing. */
#pragma once

#include "harness/target/target.h"
#include "suites/project.h"

#define BUNDLED_ENGINE "engine"
#define VERSION_SEPARATORS ", \t"

typedef struct {
    char *label;
    char *name;
    const TargetKind *kind;
    const TargetDefinition *definition; /* NULL unless it is from tokpace.ini */
    const char *command;                /* with its placeholders; NULL for the bundled engine */
    Strings params;                     /* KEY=VALUE */
    /* A commit's id, or a version to fetch; NULL for the work tree. PATH=COMMIT after a newline puts a
     * submodule at another commit, and =COMMIT the dependency. */
    char *version;
} TargetSpec;

typedef struct {
    TargetSpec *items;
    size_t count;
} TargetSpecs;

/* Adds one spec, or one for each combination if numbers are swept, as in threads=2/4. A NULL `text` is the
 * work tree's target: the project's first, or else the bundled engine. Borrows `text` and `project`. */
bool target_specs_add(TargetSpecs *specs, const char *text, const Project *project, Error *err);
/* The same for NAME[,key=value...] alone. */
bool target_specs_add_unversioned(TargetSpecs *specs, const char *text, const Project *project, Error *err);
/* Whether its commands or environment have {name}. */
bool target_spec_uses(const TargetSpec *spec, const char *name);
/* The same target at `version`, which its label shows as `shown`. */
void target_specs_add_version(TargetSpecs *specs, const TargetSpec *spec, const char *version,
                              const char *shown);
void target_specs_release(TargetSpecs *specs);
