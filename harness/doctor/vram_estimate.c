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

/* A layer with a sliding window caches that many tokens and one batch more. llama.cpp rounds a cache's size
 * up. */
static double cached_positions(const VramQuery *query, double sliding_window) {
    double positions =
        sliding_window > 0 ? fmin(sliding_window + BATCH, (double)query->context) : (double)query->context;
    return CACHE_STEP * ceil(positions / CACHE_STEP);
}

/* The compute buffer is reused from step to step, so it is as large as the largest step needs. The attention
 * masks are made as F32 and converted to F16 on the device of the first block, and other devices get only the
 * F16 masks. */
static double compute_bytes(const VramQuery *query, bool has_first_block) {
    const Footprint *model = query->model;
    double whole = 0, sliding = 0;
    for (const LayerFootprint *layer = model->layers; layer < model->layers + model->layer_count; layer++)
        if (layer->attends && layer->sliding_window > 0)
            sliding = cached_positions(query, layer->sliding_window);
        else if (layer->attends)
            whole = cached_positions(query, 0);
    /* For a prompt, the experts that are on the CPU are copied to the GPU, a block at a time. */
    double copied = 0;
    for (size_t block = 0; block < query->cpu_expert_blocks; block++)
        copied = fmax(copied, model->layers[block].expert_bytes);
    double batch = (double)MIN(query->context, BATCH), logits = 4 * (model->n_vocab + 2 * model->d_model),
           feed_forward = 2 * (whole + sliding) + 4 * (model->scratch + 2 * model->d_model),
           masks = has_first_block ? 6 * (whole + sliding) + 4 * 4 * model->d_model : 0;
    return fmax(batch * fmax(logits, masks), batch * feed_forward + copied);
}

MemoryEstimate estimate_gpu_memory(const VramQuery *query, size_t offloaded) {
    const LayerFootprint *end = query->model->layers + query->model->layer_count;
    MemoryEstimate memory = {
        .compute_mib = offloaded ? compute_bytes(query, offloaded == query->model->layer_count) / MIB : 0};
    for (const LayerFootprint *layer = end - offloaded; layer < end; layer++) {
        double values = layer->cached_values * cached_positions(query, layer->sliding_window);
        bool leaves_experts = layer < query->model->layers + query->cpu_expert_blocks;
        memory.weights_mib += (layer->bytes - (leaves_experts ? layer->expert_bytes : 0)) / MIB;
        memory.kv_mib += (ggml_type_bytes(query->kv_type, values) + layer->state_bytes) / MIB;
    }
    return memory;
}

MemoryEstimate estimate_cpu_memory(const VramQuery *query) {
    MemoryEstimate memory = estimate_gpu_memory(query, query->model->layer_count);
    memory.weights_mib = footprint_bytes(query->model) / MIB;
    return memory;
}

static bool fits(const VramQuery *query, size_t offloaded, double room_mib, size_t gpus) {
    MemoryEstimate memory = estimate_gpu_memory(query, offloaded);
    memory.compute_mib *= (double)gpus;
    return memory_estimate_mib(memory) <= room_mib;
}

size_t vram_most_layers(const VramQuery *query, double room_mib, size_t gpus) {
    size_t count = query->model->layer_count;
    while (count && !fits(query, count, room_mib, gpus))
        count--;
    return count;
}

size_t vram_least_cpu_expert_blocks(VramQuery query, double room_mib, size_t gpus) {
    size_t layers = query.model->layer_count;
    query.cpu_expert_blocks = 0;
    while (query.cpu_expert_blocks + 1 < layers && !fits(&query, layers, room_mib, gpus))
        query.cpu_expert_blocks++;
    return query.cpu_expert_blocks;
}

size_t vram_longest_context(const VramQuery *query, double room_mib, size_t gpus) {
    size_t trained = (size_t)query->model->n_ctx_train, longest = trained ? trained : LONGEST_CONTEXT;
    size_t low = 0, high = divide_up(longest, CACHE_STEP);
    while (low < high) {
        size_t steps = (low + high + 1) / 2;
        VramQuery tried = *query;
        tried.context = steps * CACHE_STEP;
        if (fits(&tried, query->model->layer_count, room_mib, gpus))
            low = steps;
        else
            high = steps - 1;
    }
    return MIN(low * CACHE_STEP, longest);
}

bool vram_fitting_layers(const char *gguf_path, double vram_mib, size_t context, size_t *fitting_layers,
                         size_t *layers, Error *err) {
    if (isnan(vram_mib))
        return FAIL(err, "the size of the GPU's memory is not known");
    Footprint model;
    VramQuery query = {&model, vram_kv_type(NULL, err), .context = context ? context : VRAM_USUAL_CONTEXT};
    bool ok = footprint_read(&model, gguf_path, err) && query.kv_type;
    if (ok) {
        *fitting_layers = vram_most_layers(&query, vram_mib - vram_reserve_mib(vram_mib), 1);
        *layers = model.layer_count;
    }
    footprint_release(&model);
    return ok;
}
