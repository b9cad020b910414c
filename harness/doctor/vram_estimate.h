/* The memory that llama.cpp needs for a model, with its defaults: flash attention, one sequence, and batches
 * of 512. Layers are counted as its -ngl counts them: the output layer, and then the blocks from the last. */
#pragma once

#include "common/modelfile/footprint.h"
#include "common/modelfile/ggml_type.h"
#include "results/record/doctor_report.h"

#define MIB 0x1p20
enum { VRAM_USUAL_CONTEXT = 4096 };

typedef struct {
    const Footprint *model;
    const GgmlType *kv_type;
    size_t context;
} VramQuery;

/* A NULL `name` is F16. */
const GgmlType *vram_kv_type(const char *name, Error *err);
/* What a GPU's driver is left, beside the buffers. */
double vram_reserve_mib(double vram_mib);

Buffers estimate_cpu_buffers(const VramQuery *query);
Buffers estimate_gpu_buffers(const VramQuery *query, size_t offloaded);
/* The most layers whose buffers fit in `room_mib`, spread over that many GPUs. */
size_t vram_most_layers(const VramQuery *query, double room_mib, size_t gpus);
/* The longest context, up to the model's own, at which all the layers do; 0 if there is none. */
size_t vram_longest_context(const VramQuery *query, double room_mib, size_t gpus);

/* How many of the model's `*layers` fit in one GPU with `vram_mib` free, less the reserve, with an F16 cache.
 * A `context` of 0 is the usual one. Only the file's header is read. */
bool vram_fitting_layers(const char *gguf_path, double vram_mib, size_t context, size_t *fitting,
                         size_t *layers, Error *err);
