/* What becomes of a matmul's products: gating, or RoPE and the KV cache. The matmul's own kernel does these
 * steps where it can, and the kernels in products.cu do them otherwise. */
#pragma once

#include "engine/cuda/module.cuh"

enum { QUERY_MATRIX, KEY_MATRIX, VALUE_MATRIX };

__host__ __device__ static inline bool is_gated(GpuOutputMode mode) {
    return mode == GPU_SWIGLU || mode == GPU_GEGLU;
}

/* Where a matrix's results start in a row of `products`. For `job.count` it is the row's length. */
__host__ __device__ static inline unsigned products_before(const GpuMatmul &job, unsigned matrix) {
    return (matrix > 0 ? job.matrices[0].rows : 0) + (matrix > 1 ? job.matrices[1].rows : 0) +
           (matrix > 2 ? job.matrices[2].rows : 0);
}

/* GELU's (1 + tanh(u)) / 2 is the logistic function of 2u, so both activations have one form. */
DEVICE_INLINE float apply_gate(GpuOutputMode mode, float gate, float up) {
    float logit = mode == GPU_GEGLU ? 1.5957691F * gate * (1 + 0.044715F * gate * gate) : gate;
    return __fdividef(gate, 1 + __expf(-logit)) * up;
}

DEVICE_INLINE uint16_t *query_of(const GpuHeads &heads, unsigned token, unsigned head) {
    return heads.queries + ((size_t)token * heads.n_heads + head) * gpu_padded_head(heads.head_dim);
}

DEVICE_INLINE uint16_t *cache_of(const GpuHeads &heads, GpuTokenPosition where, unsigned kv_head) {
    return heads.cache +
           (((size_t)where.sequence * heads.n_kv_heads + kv_head) * heads.context + where.position) * 2 *
               gpu_padded_head(heads.head_dim);
}

/* `pair` is the results of the rows `row` and `row + 1`. */
DEVICE_INLINE float2 with_bias(const GpuMatmul &job, unsigned matrix, unsigned row, float2 pair) {
    const float *bias = job.head_steps.biases[matrix];
    return bias ? make_float2(pair.x + bias[row], pair.y + bias[row + 1]) : pair;
}

/* The fast sine is accurate only near zero, so whole turns are taken off first, with 2 pi split into two
 * floats. The library's sine does the same for large angles, but in local memory. */
DEVICE_INLINE float2 rotated(float2 pair, float angle, float gain) {
    float turns = rintf(angle * 0.15915494F), sine, cosine;
    __sincosf(fmaf(turns, 1.7484555e-7F, fmaf(turns, -6.2831855F, angle)), &sine, &cosine);
    return make_float2(gain * (pair.x * cosine - pair.y * sine), gain * (pair.x * sine + pair.y * cosine));
}

/* Applies RoPE to a pair of a query or a key, and stores it or a pair of a value. */
DEVICE_INLINE void store_head_pair(const GpuMatmul &job, unsigned token, unsigned matrix, unsigned row,
                                   float2 pair) {
    const GpuHeads &heads = job.heads;
    GpuTokenPosition where = heads.positions[token];
    unsigned head = row / heads.head_dim, at = row % heads.head_dim, padded = gpu_padded_head(heads.head_dim);
    if (matrix != VALUE_MATRIX)
        pair = rotated(pair, (float)where.position * job.head_steps.rope_frequencies[at / 2],
                       job.head_steps.rope_gain);
    uint16_t *stored = matrix == QUERY_MATRIX
                           ? query_of(heads, token, head)
                           : cache_of(heads, where, head) + (matrix == VALUE_MATRIX ? padded : 0);
    *(unsigned *)(stored + at) = to_halves(pair.x, pair.y);
    for (at += heads.head_dim; at < padded; at += heads.head_dim)
        *(unsigned *)(stored + at) = 0;
}
