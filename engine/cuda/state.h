/* The state of the CUDA back end, which cuda.c loads and forward.c runs. */
#pragma once

#include "engine/backend/backend.h"
#include "engine/cuda/device.h"

/* The logits are computed for this many tokens at a time, since a whole batch's could take a gigabyte. */
enum { LOGIT_ROWS = 64 };

typedef struct {
    float *attention_norm, *attention_post_norm, *ffn_norm, *ffn_post_norm;
    GpuHeadSteps head_steps;
    GpuMatrix query, key, value, output, router, gate, up, down;
    uint32_t sliding_window;
    uint16_t *cache;
} GpuLayer;

typedef struct {
    const ModelFile *model;
    BackendConfig config;
    CudaDevice device;
    Backend cpu;               /* zeroed if no layer is on the CPU */
    LayerRange held;           /* the layers on the device; the range may be empty */
    bool captured[GPU_GRAPHS]; /* graph N runs the layers for N + 1 tokens */

    /* These point to device memory. */
    GpuLayer *layers; /* indexed by the model's layer numbers */
    Rope ropes[ROPE_KIND_COUNT];
    float *output_norm;
    GpuMatrix lm_head;
    GpuTokenPosition *positions;
    GpuRun *runs;
    uint32_t *output_rows, *counters;
    GpuRouting routing;
    float *residual, *update, *products, *partials, *logits;
    uint16_t *normed, *queries, *attention_out, *gated, *dequantized;
    size_t dequantized_count;
    /* The most splits of a token's attention, and how many splits of all tokens `partials` has room for. */
    size_t most_splits, partial_count;

    /* These point to host memory, and hold one batch. */
    float *hidden_states;
    GpuTokenPosition *host_positions;
    GpuRun *host_runs;
    uint32_t *host_output_rows, run_count;
} CudaBackend;

static inline bool cuda_has_lm_head(const CudaBackend *cuda) {
    return cuda->held.end == cuda->model->shape.n_layers;
}

bool cuda_forward(void *state, const Batch *batch, Error *err);
