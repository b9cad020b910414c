#include "harness/measure/gpu_placement.h"

#include <math.h>

#include "common/util/alloc.h"
#include "harness/measure/telemetry_window.h"

/* Two starts of one engine differ by less than both of these. One layer always counts. */
#define TOLERATED_SHARE 0.05
#define TOLERATED_MB 64.0

static const struct {
    const char *unit;
    double tolerated, tolerated_share;
} AMOUNTS[PLACED_COUNT] = {
    [PLACED_LAYERS] = {"layers on the GPU", 0, 0},
    [PLACED_WEIGHTS_MB] = {"MB of the model on the GPU", TOLERATED_MB, 0},
    [PLACED_CACHE_MB] = {"MB of cache", TOLERATED_MB, TOLERATED_SHARE},
    [PLACED_CACHE_TOKENS] = {"tokens of cache", 0, TOLERATED_SHARE},
    [PLACED_MEMORY_MB] = {"MB of GPU memory", TOLERATED_MB, TOLERATED_SHARE},
};

/* Of several for one amount, the last that the target gives counts. */
static const struct {
    const char *name;
    Placed placed;
    double scale;
} SETTINGS[] = {
    {"gpu_layers", PLACED_LAYERS, 1},    {"size_vram", PLACED_WEIGHTS_MB, 1e-6},
    {"context", PLACED_CACHE_TOKENS, 1}, {"context_length", PLACED_CACHE_TOKENS, 1},
    {"n_ctx", PLACED_CACHE_TOKENS, 1},   {"max_total_num_tokens", PLACED_CACHE_TOKENS, 1},
};

bool placement_start(RunningTarget *side, PlacementReader *read_log, Placement *placement, Error *err) {
    bool own = false;
    double before_mb = telemetry_gpu_memory_mb(side, &own);
    if (!running_target_start(side, err))
        return false;
    placement->is_read = true;
    for (Placed placed = 0; placed < PLACED_COUNT; placed++)
        placement->amounts[placed] = NAN;
    if (read_log)
        read_log(side, placement);
    const cJSON *settings = json_get(side->description, "settings");
    for (size_t i = 0; i < COUNT_OF(SETTINGS); i++)
        if (cJSON_IsNumber(json_get(settings, SETTINGS[i].name)))
            placement->amounts[SETTINGS[i].placed] =
                SETTINGS[i].scale * json_number(settings, SETTINGS[i].name, NAN);
    /* SGLang runs only on an accelerator, and sizes this by what is free there. */
    placement->is_sized_by_gpu = json_get(settings, "max_total_num_tokens") != NULL;
    double after_mb = telemetry_gpu_memory_mb(side, &own);
    placement->amounts[PLACED_MEMORY_MB] = own ? after_mb : after_mb - before_mb;
    return true;
}

bool placement_uses_gpu(const Placement *placement) {
    const double *amounts = placement->amounts;
    return placement->is_sized_by_gpu || amounts[PLACED_LAYERS] > 0 || amounts[PLACED_WEIGHTS_MB] > 0 ||
           amounts[PLACED_MEMORY_MB] > TOLERATED_MB;
}

char *placement_shortfall(const Placement *alone, const Placement *beside) {
    for (Placed placed = 0; alone->is_read && placed < PLACED_COUNT; placed++) {
        double full = alone->amounts[placed], got = beside->amounts[placed];
        if (full - got > fmax(AMOUNTS[placed].tolerated, AMOUNTS[placed].tolerated_share * full))
            return xprintf("%.0f %s, against %.0f alone", got, AMOUNTS[placed].unit, full);
    }
    return NULL;
}
