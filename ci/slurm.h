/* Runs a command as a Slurm job array, and waits for it. */
#pragma once

#include "common/os/progress.h"
#include "common/util/buf.h"

typedef struct {
    const char *name; /* no other job may have it */
    size_t count;
    const char *script;     /* for sh; the tasks are numbered from 1 in $SLURM_ARRAY_TASK_ID */
    const char *folder;     /* where each starts, and leaves NUMBER.log */
    const Strings *options; /* for sbatch, a word each */
} SlurmArray;

/* True once no task is left, however they ended. An interrupt cancels them. */
bool slurm_run(const SlurmArray *array, const Progress *progress, Error *err);
