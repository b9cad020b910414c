/* Something that watches the sides at work, and says where their time went.
 *
 * Open a source before the sides start. Then, any number of times: `record`, let the sides work, and
 * `collect` while they are still alive. Close it at last. */
#pragma once

#include "common/os/process_tree.h"
#include "common/util/error.h"
#include "results/record/profile.h"

/* A stretch of the monotonic clock in which one side worked on one phase. Turns never overlap. */
typedef struct {
    int64_t from_ns, to_ns;
    size_t side;
    Profile *profile;
    /* The sides were sliced. A wait goes on while its side is frozen, so it cannot be measured. */
    bool is_slice;
} Turn;

typedef struct SampleSource {
    void (*record)(struct SampleSource *source);
    /* Adds the time of the turns, which are in order, to the open blocks of their profiles. `trees` has each
     * side's processes. Returns false if so much was lost that the block must be dropped. */
    bool (*collect)(struct SampleSource *source, const Turn *turns, size_t count,
                    const ProcessTree *const trees[2]);
    void (*close)(struct SampleSource *source);
} SampleSource;

/* Samples the CPU time of all the programs that this thread starts from now on. NULL on failure, with a
 * clause that says why, and then how to allow it. */
SampleSource *cpu_samples_open(Error *err);
