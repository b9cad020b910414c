#include "harness/doctor/vram_estimate.h"

#include <math.h>

#include "common/util/alloc.h"
#include "common/util/choice.h"

enum { BATCH = 512, CACHE_STEP = 256, LONGEST_CONTEXT = 1 << 24 };

const GgmlType *vram_kv_type(const char *name, Error *err) {
    static const char *const NAMES[] = {"f16",  "bf16", "f32",  "q8_0",  "q5_1",
                                        "q5_0", "q4_1", "q4_0", "iq4_nl"};
    size_t row = 0;
    return choice_in_list("KV type", name, NAMES, COUNT_OF(NAMES), &row, err) ? ggml_type_named(NAMES[row])
                                                                              : NULL;
}

double vram_reserve_mib(double vram_mib) {
    return fmin(vram_mib / 10, 512);
}

static double cached_positions(const VramQuery *query, double window) {
    double positions = window > 0 ? fmin(window + BATCH, (double)query->context) : (double)query->context;
    return CACHE_STEP * ceil(positions / CACHE_STEP);
}

/* The buffer is reused from step to step, so it is as large as the largest. The attention masks are made as
 * F32 and turned into F16 beside the first block, and other devices get only the F16 ones. */
static double compute_bytes(const VramQuery *query, bool has_first_block) {
    const Footprint *model = query->model;
    double whole = 0, windowed = 0;
    for (const LayerFootprint *layer = model->layers; layer < model->layers + model->layer_count; layer++)
        if (layer->attends)
            *(layer->window > 0 ? &windowed : &whole) = cached_positions(query, layer->window);
    double logits = 4 * (model->vocab + 2 * model->width),
           feed_forward = 2 * (whole + windowed) + 4 * (model->scratch + 2 * model->width),
           masks = has_first_block ? 6 * (whole + windowed) + 4 * 4 * model->width : 0;
    return (double)MIN(query->context, BATCH) * fmax(logits, fmax(feed_forward, masks));
}

Buffers estimate_gpu_buffers(const VramQuery *query, size_t offloaded) {
    const LayerFootprint *end = query->model->layers + query->model->layer_count;
    Buffers buffers = {
        .compute_mib = offloaded ? compute_bytes(query, offloaded == query->model->layer_count) / MIB : 0};
    for (const LayerFootprint *layer = end - offloaded; layer < end; layer++) {
        double values = layer->cached_values * cached_positions(query, layer->window);
        buffers.weights_mib += layer->bytes / MIB;
        buffers.kv_mib += (ggml_type_bytes(query->kv_type, values) + layer->state_bytes) / MIB;
    }
    return buffers;
}

Buffers estimate_cpu_buffers(const VramQuery *query) {
    Buffers buffers = estimate_gpu_buffers(query, query->model->layer_count);
    buffers.weights_mib = footprint_bytes(query->model) / MIB;
    return buffers;
}

static bool fits(const VramQuery *query, size_t offloaded, double room_mib, size_t gpus) {
    Buffers buffers = estimate_gpu_buffers(query, offloaded);
    buffers.compute_mib *= (double)gpus;
    return buffers_mib(buffers) <= room_mib;
}

size_t vram_most_layers(const VramQuery *query, double room_mib, size_t gpus) {
    size_t count = query->model->layer_count;
    while (count && !fits(query, count, room_mib, gpus))
        count--;
    return count;
}

size_t vram_longest_context(const VramQuery *query, double room_mib, size_t gpus) {
    size_t trained = (size_t)query->model->trained_context, longest = trained ? trained : LONGEST_CONTEXT;
    size_t low = 0, high = divide_up(longest, CACHE_STEP);
    while (low < high) {
        size_t steps = (low + high + 1) / 2;
        if (fits(&(VramQuery){query->model, query->kv_type, steps * CACHE_STEP}, query->model->layer_count,
                 room_mib, gpus))
            low = steps;
        else
            high = steps - 1;
    }
    return MIN(low * CACHE_STEP, longest);
}

bool vram_fitting_layers(const char *gguf_path, double vram_mib, size_t context, size_t *fitting,
                         size_t *layers, Error *err) {
    if (isnan(vram_mib))
        return FAIL(err, "the size of the GPU's memory is not known");
    Footprint model;
    VramQuery query = {&model, vram_kv_type(NULL, err), context ? context : VRAM_USUAL_CONTEXT};
    bool ok = footprint_read(&model, gguf_path, err) && query.kv_type;
    if (ok) {
        *fitting = vram_most_layers(&query, vram_mib - vram_reserve_mib(vram_mib), 1);
        *layers = model.layer_count;
    }
    footprint_release(&model);
    return ok;
}
