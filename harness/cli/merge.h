/* The work of `tokpace merge`, which is also the last step of `tokpace slurm`. */
#pragma once

#include "harness/gate/publish.h"
#include "harness/job/store_locator.h"

typedef struct {
    StoreOptions store_options;
    PublishOptions publishing;
    const char *format;
} MergeOptions;

extern const Option MERGE_OPTIONS[];

/* The option groups of a command whose MergeOptions lie at `offset`. */
#define MERGE_GROUPS(offset)                                                                                 \
    {STORE_OPTIONS, (offset) + offsetof(MergeOptions, store_options)}, {MERGE_OPTIONS, (offset)}, {          \
        PUBLISH_OPTIONS, (offset) + offsetof(MergeOptions, publishing)                                       \
    }

/* Merges the stores at `paths`, publishes the result, and returns the exit status. With `sharded`, it is an
 * error if none of the stores is a shard's. */
int merge_stores(const MergeOptions *options, const Project *project, const Ci *ci, const Strings *paths,
                 bool sharded, Call *call);
