/* Runs a command as a Slurm job array, and waits for it. */
#pragma once

#include "common/util/buf.h"
#include "common/util/progress.h"

typedef struct {
    const char *name;       /* the array is found by this name, so no other job may have it */
    size_t count;           /* of tasks */
    const char *script;     /* for sh; the tasks are numbered from 1 in $SLURM_ARRAY_TASK_ID */
    const char *folder;     /* where each task starts, and leaves NUMBER.log */
    const Strings *options; /* for sbatch, a word each */
} SlurmArray;

/* Returns true once every task has ended, whether it succeeded or not. An interrupt cancels the tasks. */
bool slurm_run(const SlurmArray *array, const Progress *progress, Error *err);
