#include "harness/measure/gpu_placement.h"

#include <math.h>

#include "common/util/alloc.h"
#include "harness/measure/telemetry_window.h"

/* Two starts of one engine differ a little anyway, so a shortfall counts only if it exceeds the tolerances in
 * the table below. There is no tolerance for layers. */
#define TOLERATED_FRACTION 0.05
#define TOLERATED_MB 64.0

static const struct {
    const char *unit;
    double tolerated, tolerated_fraction;
} AMOUNTS[PLACED_COUNT] = {
    [PLACED_LAYERS] = {"layers on the GPU", 0, 0},
    [PLACED_WEIGHTS_MB] = {"MB of the model on the GPU", TOLERATED_MB, 0},
    [PLACED_CACHE_MB] = {"MB of cache", TOLERATED_MB, TOLERATED_FRACTION},
    [PLACED_CACHE_TOKENS] = {"tokens of cache", 0, TOLERATED_FRACTION},
    [PLACED_MEMORY_MB] = {"MB of GPU memory", TOLERATED_MB, TOLERATED_FRACTION},
};

/* The settings in which servers report these amounts. If a target gives several for one amount, the last in
 * this table counts. */
static const struct {
    const char *name;
    PlacedAmount amount;
    double scale;
} SETTINGS[] = {
    {"gpu_layers", PLACED_LAYERS, 1},    {"size_vram", PLACED_WEIGHTS_MB, 1e-6},
    {"context", PLACED_CACHE_TOKENS, 1}, {"context_length", PLACED_CACHE_TOKENS, 1},
    {"n_ctx", PLACED_CACHE_TOKENS, 1},   {"max_total_num_tokens", PLACED_CACHE_TOKENS, 1},
};

bool placement_start(RunningTarget *side, PlacementReader *read_log, Placement *placement, Error *err) {
    bool is_own = false;
    double before_mb = telemetry_gpu_memory_mb(side, &is_own);
    if (!running_target_start(side, err))
        return false;
    placement->is_read = true;
    for (PlacedAmount amount = 0; amount < PLACED_COUNT; amount++)
        placement->amounts[amount] = NAN;
    if (read_log)
        read_log(side, placement);
    const cJSON *settings = json_get(side->description, "settings");
    for (size_t i = 0; i < COUNT_OF(SETTINGS); i++)
        if (cJSON_IsNumber(json_get(settings, SETTINGS[i].name)))
            placement->amounts[SETTINGS[i].amount] =
                SETTINGS[i].scale * json_number(settings, SETTINGS[i].name, NAN);
    /* SGLang runs only on an accelerator, and sizes its cache by the memory that is free there. */
    placement->is_sized_by_gpu = json_get(settings, "max_total_num_tokens") != NULL;
    double after_mb = telemetry_gpu_memory_mb(side, &is_own);
    placement->amounts[PLACED_MEMORY_MB] = is_own ? after_mb : after_mb - before_mb;
    return true;
}

bool placement_uses_gpu(const Placement *placement) {
    const double *amounts = placement->amounts;
    return placement->is_sized_by_gpu || amounts[PLACED_LAYERS] > 0 || amounts[PLACED_WEIGHTS_MB] > 0 ||
           amounts[PLACED_MEMORY_MB] > TOLERATED_MB;
}

char *placement_shortfall(const Placement *alone, const Placement *beside) {
    for (PlacedAmount amount = 0; alone->is_read && amount < PLACED_COUNT; amount++) {
        double full = alone->amounts[amount], got = beside->amounts[amount];
        if (full - got > fmax(AMOUNTS[amount].tolerated, AMOUNTS[amount].tolerated_fraction * full))
            return xprintf("%.0f %s, against %.0f alone", got, AMOUNTS[amount].unit, full);
    }
    return NULL;
}
