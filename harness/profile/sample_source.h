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
    /* What the side's GPUs did, or NULL. The CPU's time counts only while they are idle, since a thread that
     * waits for a slower kernel would otherwise seem to be slower itself. */
    const struct GpuTimeline *gpu;
} Turn;

typedef struct SampleSource {
    void (*record)(struct SampleSource *source);
    /* Adds the time of the turns, which are in order, to the open blocks of their profiles. `trees` has each
     * side's processes. Returns false if so much was lost that the block must be dropped. */
    bool (*collect)(struct SampleSource *source, const Turn *turns, size_t count,
                    const ProcessTree *const trees[2]);
    void (*close)(struct SampleSource *source);
    /* These two are looked at after each block. */
    const char *failure; /* a clause, if neither this block nor a later one can be used */
    bool needs_restart;  /* this block is dropped, and the next has fresh starts of both sides */
} SampleSource;

/* Samples the CPU time of all the programs that this thread starts from now on. NULL on failure, with a
 * clause that says why, and then how to allow it. */
SampleSource *cpu_samples_open(Error *err);
