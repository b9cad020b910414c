/* What one start of a target got of the GPU. Some engines size themselves by the memory that is free, so a
 * side that starts second quietly gets fewer layers or a smaller cache, and would look slower for that. */
#pragma once

#include "harness/measure/running_target.h"

typedef enum {
    PLACED_LAYERS,
    PLACED_WEIGHTS_MB,
    PLACED_CACHE_MB,
    PLACED_CACHE_TOKENS,
    PLACED_MEMORY_MB,
    PLACED_COUNT
} Placed;

/* Zeroed, it has not been read. */
typedef struct {
    bool is_read;
    bool is_sized_by_gpu;         /* it names a cache that only a GPU's free memory decides */
    double amounts[PLACED_COUNT]; /* NaN where the target does not tell */
} Placement;

/* Sets the amounts that the latest start wrote to its log. */
typedef void PlacementReader(const RunningTarget *side, Placement *placement);

/* Starts the side, and reads what it got from the GPU's driver, from its own settings, and with `read_log`,
 * which may be NULL. */
bool placement_start(RunningTarget *side, PlacementReader *read_log, Placement *placement, Error *err);
bool placement_uses_gpu(const Placement *placement);
/* What it got less of `beside` the other side than `alone`, as in "20 layers, against 33 alone", to be freed.
 * NULL if it got as much. */
char *placement_shortfall(const Placement *alone, const Placement *beside);
