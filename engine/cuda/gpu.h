/* What the CUDA module offers. It is a shared library of its own, loaded only when it is asked for, so that
 * the engine starts where there is no driver. This header is both C and CUDA.
 *
 * Pointers in these structs are on the device. Calls are queued in order, and only `download` waits: keep
 * what is uploaded until then. The first failure sticks: later calls do nothing, and `failure` names it. */
#pragma once

#include "common/modelfile/weights.h"

#define GPU_MODULE "libtokpace-cuda.so"
#define GPU_TABLE_SYMBOL "TOKPACE_GPU"

enum {
    GPU_TABLE_VERSION = 2,
    GPU_ROW_STEP = 8, /* a row's length must be a multiple of this, for loads of 16 bytes */
    GPU_LARGEST_HEAD = 256,
    GPU_FEW_TOKENS =
        8, /* up to here, reading quantised weights for each token beats expanding them for cuBLAS */
};

/* Row by row, with each part of a quantised type in an array of its own, so that all are aligned. */
typedef struct {
    WeightType type;
    uint32_t rows, columns;
    const uint8_t *values;  /* floats, or the planes of low bits */
    const uint32_t *tops;   /* the planes of high bits */
    const uint16_t *scales; /* each followed by its bias, if the type has them */
    const int8_t *factors;  /* likewise */
} GpuMatrix;

/* A product's input in each form that a kernel reads, with rows padded to whole blocks, and room for weights.
 */
typedef struct {
    float *floats;
    uint16_t *halves;
    int8_t *bytes;
    float *byte_scales;
    int32_t *byte_sums;
    uint16_t *expanded; /* F16 rows for cuBLAS */
    size_t expanded_count;
} GpuScratch;

typedef enum {
    GPU_STORE,
    GPU_ADD,   /* to what `out` holds */
    GPU_GATED, /* the first `out` gets silu(first) * second, and the second is scratch */
} GpuMode;

/* Some tokens' rows, normalised if there are `norm` weights, times up to three matrices. */
typedef struct {
    const float *input;
    const uint32_t *picks; /* the input row of each token; NULL for the first ones */
    uint32_t tokens;
    const float *norm;
    float epsilon;
    GpuMode mode;
    uint32_t count;
    GpuMatrix matrices[3];
    float *outs[3];
    GpuScratch scratch;
} GpuProduct;

typedef struct {
    uint32_t position, sequence;
} GpuPlace;

/* Adds biases, normalises heads, turns queries and keys by RoPE, stores the keys and values, and attends.
 * Places are read on the device, so a recording serves every position. */
typedef struct {
    const GpuPlace *places;
    uint32_t tokens, heads, kv_heads, head_size, context;
    const float *frequencies;
    float *queries; /* turned in place */
    const float *keys, *values;
    uint16_t *cache; /* F16, by sequence, KV head and position: a key and then its value */
    float *out;
    uint32_t window; /* 0 for none */
    float rope_gain, epsilon;
    const float *query_bias, *key_bias, *value_bias, *query_norm, *key_norm; /* each may be NULL */
} GpuAttention;

typedef struct {
    char name[256];
    uint8_t uuid[16];
    int driver, blas, capability; /* as in 13000, 130000 and 90 */
    double bandwidth_gbs;         /* of its memory, in theory; 0 if it does not tell */
} GpuInfo;

typedef struct Gpu Gpu;

typedef struct {
    int version;
    /* The first visible device. Never NULL: look at `failure`, and close it either way. */
    Gpu *(*open)(GpuInfo *info);
    /* NULL if all is well. */
    const char *(*failure)(const Gpu *gpu);
    size_t (*free_bytes)(Gpu *gpu);
    /* It lasts until close. */
    void *(*allocate)(Gpu *gpu, size_t bytes);
    void (*upload)(Gpu *gpu, void *to, const void *from, size_t bytes);
    void (*download)(Gpu *gpu, void *to, const void *from, size_t bytes);
    void (*multiply)(Gpu *gpu, const GpuProduct *product);
    void (*attend)(Gpu *gpu, const GpuAttention *attention);
    /* The products and attentions between these two are not run, and become the CUDA graph that `replay`
     * runs. */
    void (*begin_recording)(Gpu *gpu);
    void (*end_recording)(Gpu *gpu);
    void (*replay)(Gpu *gpu);
    void (*close)(Gpu *gpu);
} GpuTable;
