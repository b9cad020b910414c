/* The CPU back end, and its state. */
#pragma once

#include "engine/cpu/attention.h"

extern const BackendKind CPU_BACKEND;

/* The rest of this header is shared by the loader (cpu.c) and the forward pass (forward.c). */

typedef struct {
    float *attention_norm, *ffn_norm;
    float *query_bias, *key_bias, *value_bias, *query_norm, *key_norm; /* NULL where the model has none */
    Matrix query, key, value, output, gate, up, down;
} CpuLayer;

typedef struct {
    const ModelShape *shape;
    Isa isa;
    ComputeContext compute;
    Attention attention;

    PageBlock weights;
    size_t weights_used;
    /* The embedding matrix in the mapped file. It is NULL if `lm_head` holds the same rows. */
    const Tensor *embedding;
    /* Indexed by the model's layer numbers. Layers that this back end does not hold are zeroed. */
    CpuLayer *layers;
    float *output_norm;
    Matrix lm_head;
    float *rope_frequencies; /* one for each pair of elements in a head */

    /* The activations. Each array has one row for each token of a batch. */
    PageBlock activations;
    float *residual, *normed, *update;
    float *queries, *keys, *values, *attention_out;
    float *gate, *up;
    float *rope_cos_sin;     /* the cosine and the sine of each pair's angle */
    BatchItem *output_items; /* room for the items of a batch that want logits */
} CpuBackend;

bool cpu_forward(void *state, const Batch *batch, Error *err);
