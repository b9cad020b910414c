/* A target as the user names it: a URL, KIND:COMMAND, NAME[,key=value...][@REV] where NAME is "engine" or a
 * target of tokpace.ini, or a revision alone. Reading one starts and builds nothing. */
#pragma once

#include "harness/target/target.h"
#include "suites/config/project.h"

#define BUNDLED_ENGINE "engine"

typedef struct {
    char *label;
    char *name;
    const TargetKind *kind;
    const TargetDefinition *definition; /* NULL unless it is from tokpace.ini */
    const char *command, *url;          /* with their placeholders; the bundled engine has neither */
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
/* Whether it is a URL or KIND:COMMAND. */
bool target_is_verbatim(const char *text);
/* As target_specs_add, for NAME[,key=value...] alone. */
bool target_specs_add_unversioned(TargetSpecs *specs, const char *text, const Project *project, Error *err);
/* Whether its commands or environment have {name}. */
bool target_spec_uses(const TargetSpec *spec, const char *name);
bool target_spec_is_bundled(const TargetSpec *spec);
/* The model that it is given, or NULL. `option` is the command line's, and may be NULL. */
const char *target_spec_model(const TargetSpec *spec, const char *option, const Project *project);
/* Puts the bundled engine behind its HTTP server, unless it has a `via` already. */
void target_spec_serve(TargetSpec *spec);
/* `spec` must be in another list. */
TargetSpec *target_specs_add_copy(TargetSpecs *specs, const TargetSpec *spec);
/* The same target at `version`, which its label shows as `shown`. */
void target_specs_add_version(TargetSpecs *specs, const TargetSpec *spec, const char *version,
                              const char *shown);
void target_specs_release(TargetSpecs *specs);
