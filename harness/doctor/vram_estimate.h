/* Estimates the memory that llama.cpp needs for a model, with its defaults: flash attention, one sequence,
 * and batches of 512. Layers are offloaded in the order of its -ngl option: first the output layer, and then
 * the transformer blocks from the last to the first. */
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
    /* How many of the first blocks keep their experts on the CPU, as with llama.cpp's --n-cpu-moe. */
    size_t cpu_expert_blocks;
} VramQuery;

/* Finds a type of KV cache by its name. NULL means F16. */
const GgmlType *vram_kv_type(const char *name, Error *err);
/* How much of a GPU's memory to leave for its driver. */
double vram_reserve_mib(double vram_mib);

/* With the whole model on the CPU. */
MemoryEstimate estimate_cpu_memory(const VramQuery *query);
/* The GPU's part, with that many layers offloaded. */
MemoryEstimate estimate_gpu_memory(const VramQuery *query, size_t offloaded);
/* The most layers whose buffers fit in `room_mib`, spread over that many GPUs. */
size_t vram_most_layers(const VramQuery *query, double room_mib, size_t gpus);
/* The least `cpu_expert_blocks` with which all the layers fit, or else the count of blocks. */
size_t vram_least_cpu_expert_blocks(VramQuery query, double room_mib, size_t gpus);
/* The longest context, up to the one that the model was trained for, at which all the layers fit; 0 if there
 * is none. */
size_t vram_longest_context(const VramQuery *query, double room_mib, size_t gpus);

/* How many of the model's `*layers` fit in one GPU that has `vram_mib` free, leaving the reserve, with an F16
 * cache. A `context` of 0 means VRAM_USUAL_CONTEXT. Only the file's header is read. */
bool vram_fitting_layers(const char *gguf_path, double vram_mib, size_t context, size_t *fitting_layers,
                         size_t *layers, Error *err);
