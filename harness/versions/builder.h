/* Makes versions ready to start. Each version is built or fetched once, by its VersionSource, and then runs
 * in a folder of its own in the cache. */
#pragma once

#include "harness/target/prepare.h"

/* All that it points to is borrowed. */
typedef struct {
    const Project *project;
    const Progress *progress;
    int64_t limit_bytes;     /* of the cache */
    const char *pin_command; /* pins the dependency to {rev}; may be NULL */

} BuilderConfig;

typedef struct {
    BuilderConfig config;
    Strings in_use;        /* the versions' folders that were given out since builder_forget */
    Strings start_folders; /* where those versions' targets run, which the targets borrow */
    size_t builds;
    double build_s;
    bool broken; /* the latest failure was the version's own fault, and not that of tokpace or the machine */
} Builder;

void builder_init(Builder *builder, BuilderConfig config);
/* The VersionMaker of a Preparer. `builder` is a Builder. */
bool builder_make(void *builder, const TargetSpec *spec, const char *command, Target *target,
                  TargetInfo *info, Error *err);
/* Call it once the targets are released. Their folders may then be trimmed from the cache. */
void builder_forget(Builder *builder);

/* The rest is for the sources of versions. */

/* One version that is being made ready. */
struct Build {
    Builder *builder;
    const TargetSpec *spec;
    const char *command; /* the source's command with its placeholders filled in, or NULL */
    Target *target;
    TargetInfo *info;
    const char *artifacts; /* shell patterns for what is kept, if the source sets them */
    /* build_in_cache sets these. */
    Hash recipe;        /* of all that decides the result, besides the version and the artifacts */
    const char *folder; /* the version's folder in the cache */
};

/* How a source fills a version's folder. */
typedef struct {
    const char *activity, *noun; /* for messages, as in "Fetching" and "fetch" */
    /* A folder is reused for the same version, command, environment, CPU, artifacts, and these two texts.
     * `scope` is also part of the recipe. `extra_identity` may be NULL. */
    const char *scope, *extra_identity;
    const char *start_folder; /* where the target starts, relative to the version's folder */
    /* Fills `build->folder`, and ends with the script of build_add_seal. It is not called if the cache has
     * the version. */
    bool (*fill)(Build *build, void *context, Error *err);
    void *context;
    bool is_download; /* of the environment, only what can change a download then counts */
} BuildPlan;

/* Finds the version in the cache or puts it there, and sets the target's folder. */
bool build_in_cache(Build *build, const BuildPlan *plan, Error *err);
/* Runs a command whose failure is the version's fault, so that a bisection skips the version. `folder` and
 * `ceiling` are as for script_run. */
bool build_run_command(Build *build, const char *command, const char *folder, const char *ceiling,
                       Error *err);
/* Appends the commands that declare the current folder a complete version. */
void build_add_seal(Buf *script);
/* Puts the version's folders that hold shared libraries first on the target's LD_LIBRARY_PATH. */
void build_add_library_path(Build *build);
