/* The interface of the CUDA module. The module is a separate shared library that is loaded only on request,
 * so that the engine also starts on machines without a driver. This header is compiled both as C and as CUDA.
 *
 * The pointers in these structs point to device memory. Calls are queued in order, and only `download` waits
 * for them, so keep uploaded host memory unchanged until then. After the first failure all calls do nothing,
 * and `failure` describes that failure. */
#pragma once

#include "common/modelfile/weights.h"

#define GPU_MODULE "libtokpace-cuda.so"
#define GPU_TABLE_SYMBOL "TOKPACE_GPU"

enum {
    GPU_TABLE_VERSION = 3,
    GPU_ROW_STEP = 8, /* a row's length must be a multiple of this, for loads of 16 bytes */
    GPU_LARGEST_HEAD = 256,
    /* Up to this many tokens, reading the quantised weights once for each token is faster than dequantising
     * them for cuBLAS. */
    GPU_FEW_TOKENS = 8,
};

/* A matrix in row-major order. Each component of a quantised type has an array of its own, so that all loads
 * are aligned. */
typedef struct {
    WeightType type;
    uint32_t rows, columns;
    const uint8_t *values;       /* floats, or the bit planes of the quants' low bits */
    const uint32_t *high_planes; /* the bit planes of the quants' high bits */
    const uint16_t *scales;      /* F16; each is followed by its min, if the type has mins */
    const int8_t *group_scales;  /* each is followed by its group min, if the type has mins */
} GpuMatrix;

/* A matmul's input in each form that a kernel may read, with rows padded to whole blocks, and room for
 * dequantised weights. */
typedef struct {
    float *floats;
    uint16_t *halves;
    int8_t *bytes;
    float *byte_scales;
    int32_t *byte_sums;
    uint16_t *dequantized; /* F16 weights for cuBLAS */
    size_t dequantized_count;
} GpuScratch;

typedef enum {
    GPU_STORE,
    GPU_ADD,    /* adds the results to what `outs` holds */
    GPU_SWIGLU, /* outs[0] gets silu(first result) * second result; outs[1] is scratch */
} GpuOutputMode;

/* Multiplies some tokens' input rows by up to three matrices. If `norm` is not NULL, the rows first go
 * through an RMS norm with those weights. */
typedef struct {
    const float *input;
    const uint32_t *input_rows; /* each token's row in `input`; NULL means rows 0, 1, 2 and so on */
    uint32_t tokens;
    const float *norm;
    float epsilon;
    GpuOutputMode mode;
    uint32_t count;
    GpuMatrix matrices[3];
    float *outs[3];
    GpuScratch scratch;
} GpuMatmul;

typedef struct {
    uint32_t position, sequence;
} GpuTokenPosition;

/* One layer's attention: adds the biases, normalises the heads, applies RoPE, stores the keys and values, and
 * attends. The tokens' positions are read from device memory, so one captured graph works for every
 * position. */
typedef struct {
    const GpuTokenPosition *positions;
    uint32_t tokens, n_heads, n_kv_heads, head_dim, context;
    const float *frequencies;
    float *queries; /* rotated in place */
    const float *keys, *values;
    /* F16, indexed by sequence, KV head and position. Each entry is a key followed by its value. */
    uint16_t *cache;
    float *out;
    uint32_t sliding_window; /* 0 for full attention */
    float rope_attn_factor, epsilon;
    const float *query_bias, *key_bias, *value_bias, *query_norm, *key_norm; /* each may be NULL */
} GpuAttention;

typedef struct {
    char name[256];
    uint8_t uuid[16];
    /* The versions of the driver and cuBLAS, and the compute capability, such as 13000, 130000 and 90. */
    int driver, blas, capability;
    double bandwidth_gbs; /* the theoretical memory bandwidth; 0 if the device does not report it */
} GpuInfo;

typedef struct Gpu Gpu;

typedef struct {
    int version;
    /* Opens the first visible device. The result is never NULL: check `failure`, and call `close` in any
     * case. */
    Gpu *(*open)(GpuInfo *info);
    /* Returns NULL if no call has failed. */
    const char *(*failure)(const Gpu *gpu);
    size_t (*free_bytes)(Gpu *gpu);
    /* The memory stays allocated until `close`. */
    void *(*allocate)(Gpu *gpu, size_t bytes);
    void (*upload)(Gpu *gpu, void *to, const void *from, size_t bytes);
    void (*download)(Gpu *gpu, void *to, const void *from, size_t bytes);
    /* Copies within the device. The two ranges must not overlap. */
    void (*copy)(Gpu *gpu, void *to, const void *from, size_t bytes);
    void (*matmul)(Gpu *gpu, const GpuMatmul *job);
    void (*attend)(Gpu *gpu, const GpuAttention *attention);
    /* The `matmul` and `attend` calls between these two are not run. They are captured in the CUDA graph that
     * `launch_graph` runs. */
    void (*begin_capture)(Gpu *gpu);
    void (*end_capture)(Gpu *gpu);
    void (*launch_graph)(Gpu *gpu);
    void (*close)(Gpu *gpu);
} GpuTable;
