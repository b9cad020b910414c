/* Reads a target as the user names it. That is a URL, KIND:COMMAND, a revision alone, or
 * NAME[,key=value...][@REV], where NAME is "engine", a target of tokpace.ini, a preset that has releases, or
 * the path of a preset's program. Reading a target starts and builds nothing, but may list releases. */
#pragma once

#include "harness/target/target.h"
#include "harness/target/version_source.h"
#include "suites/config/project.h"

#define BUNDLED_ENGINE "engine"

typedef struct {
    char *label; /* with its parameters and revision */
    char *name;  /* without them */
    const TargetKind *kind;
    const TargetDefinition *definition; /* NULL unless it is from tokpace.ini or a preset */
    const char *command, *url;          /* with their placeholders; the bundled engine has neither */
    Strings params;                     /* KEY=VALUE */
    /* The text by which the target's VersionSource identifies the version, or NULL for the work tree. */
    char *version;
} TargetSpec;

typedef struct {
    TargetSpec *items;
    size_t count;
} TargetSpecs;

/* Adds one spec, or one for each combination if values are swept, as in threads=2/4. A NULL `text` is the
 * work tree's target: the project's first, or else the bundled engine. Borrows `text` and `project`. */
bool target_specs_add(TargetSpecs *specs, const char *text, const Project *project, Error *err);
/* Whether the text is a URL or KIND:COMMAND, and so is taken as it stands. */
bool target_is_verbatim(const char *text);
/* As target_specs_add, for NAME[,key=value...] alone. */
bool target_specs_add_unversioned(TargetSpecs *specs, const char *text, const Project *project, Error *err);
/* Whether the target's commands, server keys or environment have the placeholder {name}. */
bool target_spec_uses(const TargetSpec *spec, const char *name);
bool target_spec_is_bundled(const TargetSpec *spec);
/* Whether its versions are the releases that a preset knows. */
bool target_spec_is_release(const TargetSpec *spec);
/* Whether the text begins with a target's name, and so is not a revision alone. */
bool target_starts_with_name(const char *text, const Project *project);
/* The '@' that starts the revision in a target's text, or NULL. */
const char *target_find_revision(const char *text, const Project *project);
/* NAME[,key=value...], as the user would type it. The caller frees it. */
char *target_spec_unversioned_label(const TargetSpec *spec);
/* The model that the target is given, or NULL. `option` is the command line's --model, and may be NULL. */
const char *target_spec_model(const TargetSpec *spec, const char *option, const Project *project);
/* Puts the bundled engine behind its HTTP server, unless it has a `via` already. */
void target_spec_serve(TargetSpec *spec);
/* `spec` must be in another list, since adding to this one may move its items. */
TargetSpec *target_specs_add_copy(TargetSpecs *specs, const TargetSpec *spec);
/* Adds a copy of the target at `version`, whose label ends in "@" and `shown`. */
void target_specs_add_version(TargetSpecs *specs, const TargetSpec *spec, const char *version,
                              const char *shown);
void target_specs_release(TargetSpecs *specs);
