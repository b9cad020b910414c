/* Gets targets ready to start: resolves and hashes each model once, fills in the commands, runs the builds,
 * and records what each target is. All of that happens before any timing. */
#pragma once

#include "common/modelfile/resolve.h"
#include "common/record/run.h"
#include "harness/target/spec.h"

typedef struct {
    const char *asked; /* NULL for the default */
    ResolvedModel resolved;
    Hash hash;
} PreparedModel;

/* Set the first four fields, and zero the rest. */
typedef struct {
    Run *run;
    const Project *project;
    const char *model; /* from the command line, or NULL */
    const Progress *progress;
    PreparedModel *models;
    size_t model_count;
    Strings builds; /* those that have run */
} Preparer;

/* Adds the target's subject to the run. Release `target` afterwards, even on failure. */
bool preparer_prepare(Preparer *preparer, const TargetSpec *spec, Target *target, Error *err);
void preparer_release(Preparer *preparer);
