/* The CPU back end. */
#pragma once

#include "engine/cpu/attention.h"

extern const BackendKind CPU_BACKEND;

/* The rest is between loading (cpu.c) and the forward pass (forward.c). */

typedef struct {
    float *attention_norm, *ffn_norm;
    float *query_bias, *key_bias, *value_bias, *query_norm, *key_norm; /* NULL where the model has none */
    Matrix query, key, value, output, gate, up, down;
} Layer;

typedef struct {
    const ModelShape *shape;
    Isa isa;
    Compute compute;
    Attention attention;

    PageBlock weights;
    size_t weights_used;
    const Tensor *embedding; /* read from the file; NULL where `head` holds the same rows */
    Layer *layers;           /* by the model's numbering; those that are not held are empty */
    float *output_norm;
    Matrix head;
    float *frequencies; /* RoPE's, one for each pair in a head */

    /* A row for each token of a batch. */
    PageBlock activations;
    float *residual, *normed, *update;
    float *queries, *keys, *values, *attended;
    float *gate, *up;
    float *turns;      /* the cosine and sine for each pair */
    BatchItem *wanted; /* room for a batch */
} Cpu;

bool cpu_forward(void *state, const Batch *batch, Error *err);
