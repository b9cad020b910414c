/* Where the versions of a target come from, such as the commits of its repository or prebuilt releases.
 *
 * Each source is one file, harness/versions/source_NAME.c, and one row in harness/versions/sources.c. The
 * interface is declared here because reading a target's name already needs it. In each function, `definition`
 * is the target's section of tokpace.ini, or NULL for the bundled engine. */
#pragma once

#include "suites/config/project.h"

typedef struct VersionRange VersionRange; /* harness/versions/version_range.h */
typedef struct Build Build;               /* harness/versions/builder.h */

typedef struct {
    /* Whether the versions are commits of the project's own repository. The target then has a work tree too,
     * and can be gated. Otherwise its commands get the placeholder {version}. */
    bool is_repository;
    /* Whether the target gets its versions from this source. */
    bool (*applies_to)(const TargetDefinition *definition);
    /* The target's own command for making a version ready, with its placeholders; or NULL. */
    const char *(*command)(const TargetDefinition *definition);

    /* Whether a word that stands alone, and is not the name of a target, names a version. */
    bool (*has_version)(const Project *project, const TargetDefinition *definition, const char *name);
    /* Turns what the user wrote after '@' into the text that identifies the version for good. The caller
     * frees that text. NULL on failure. */
    char *(*resolve)(const Project *project, const TargetDefinition *definition, const char *name,
                     Error *err);
    /* The name of the newest version, to be freed, or NULL on failure. A target without '@' stands for that
     * version. A repository needs no such function, since its target then stands for the work tree. */
    char *(*newest)(const Project *project, const TargetDefinition *definition, Error *err);
    /* Fills in a zeroed range with the versions from `first` to `last`, oldest first, both included. A NULL
     * `first` is the oldest version, and a NULL `last` the newest. */
    bool (*list)(const Project *project, const TargetDefinition *definition, const char *first,
                 const char *last, VersionRange *range, Error *err);
    /* Makes a resolved version ready to start, in a folder of its own, by calling build_in_cache. */
    bool (*make_ready)(Build *build, Error *err);
} VersionSource;

/* Never NULL. */
const VersionSource *version_source_of(const TargetDefinition *definition);
/* The preset's target with the first of its sources that has releases for this machine, or NULL. The
 * arguments are as for preset_release_target. */
const TargetDefinition *default_release_target(const struct Preset *preset, const char *target_name,
                                               const char *backend, Error *err);
