/* Builds or fetches a version, once, and gives it a folder of its own in the cache to run in. */
#pragma once

#include "harness/target/prepare.h"

/* Set the first four fields, and zero the rest. */
typedef struct {
    const Project *project;
    const Progress *progress;
    int64_t limit_bytes;
    const char *pin_command; /* pins the dependency to {rev}; may be NULL */
    Strings in_use;          /* the folders given out since builder_forget */
    Strings folders;         /* where those targets run */
    size_t builds;
    double build_s;
    bool broken; /* the latest failure was the version's own, and not ours */
} Builder;

/* A VersionMaker, for a Builder. */
bool builder_make(void *builder, const TargetSpec *spec, const char *make, Target *target, TargetInfo *info,
                  Error *err);
/* Puts our clone at a version, without building it. Returns its folder, to be freed, or NULL. */
char *builder_check_out(Builder *builder, const char *version, Error *err);
/* For when the targets are released: their folders may now be trimmed from the cache. */
void builder_forget(Builder *builder);
