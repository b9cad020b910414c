/* Gets targets ready to start: resolves and hashes each model once, fills in the commands, runs the builds,
 * and records what each target is. All of that happens before any timing. */
#pragma once

#include "common/modelfile/resolve.h"
#include "harness/target/launch.h"
#include "results/record/run.h"

typedef struct {
    char *asked; /* NULL for the default */
    ResolvedModel resolved;
    Hash hash;
} PreparedModel;

/* Makes a version ready to start. `command` builds or fetches it, and may be NULL. The function sets the
 * target's folder, and may add to its environment and to `info`. */
typedef bool VersionMaker(void *context, const TargetSpec *spec, const char *command, Target *target,
                          TargetInfo *info, Error *err);

/* All that it points to is borrowed. */
typedef struct {
    Run *run;
    const Project *project;
    const char *model, *kind, *api; /* from the command line, or NULL */
    double build_timeout_s;         /* 0 for the default */
    const Progress *progress;
    VersionMaker *make_version;
    void *maker_context;

} PreparerConfig;

typedef struct {
    PreparerConfig config;
    PreparedModel *models;
    size_t model_count;
    Strings builds; /* the build commands that have already run in the work tree */
} Preparer;

void preparer_init(Preparer *preparer, PreparerConfig config);
/* Fills in `target`, and adds its TargetInfo to the run. Release `target` afterwards, even on failure. */
bool preparer_prepare(Preparer *preparer, const TargetSpec *spec, Target *target, Error *err);
void preparer_release(Preparer *preparer);
