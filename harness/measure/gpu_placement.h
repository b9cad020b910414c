/* Finds out how much of the GPU one start of a target got. Some engines size themselves by the memory that is
 * free. A side that starts second then silently gets fewer layers or a smaller cache, and would look slower.
 */
#pragma once

#include "harness/measure/running_target.h"

typedef enum {
    PLACED_LAYERS,
    PLACED_WEIGHTS_MB,
    PLACED_CACHE_MB,
    PLACED_CACHE_TOKENS,
    PLACED_MEMORY_MB,
    PLACED_COUNT
} PlacedAmount;

/* A zeroed Placement has not been read yet. */
typedef struct {
    bool is_read;
    bool is_sized_by_gpu;         /* the target reports a cache whose size depends on free GPU memory */
    double amounts[PLACED_COUNT]; /* NaN where the target does not tell */
} Placement;

/* Fills in the amounts that the side's latest start wrote to its log. */
typedef void PlacementReader(const RunningTarget *side, Placement *placement);

/* Starts the side, and reads its placement from three sources: the GPU's driver, the settings that the side
 * reports, and `read_log`, which may be NULL. */
bool placement_start(RunningTarget *side, PlacementReader *read_log, Placement *placement, Error *err);
bool placement_uses_gpu(const Placement *placement);
/* Describes what a side got less of `beside` the other side than `alone`, as in "20 layers on the GPU,
 * against 33 alone". The caller frees the text. Returns NULL if the side got as much of everything. */
char *placement_shortfall(const Placement *alone, const Placement *beside);
