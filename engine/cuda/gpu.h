/* The interface of the CUDA module. The module is a separate shared library that is loaded only on request,
 * so that the engine also starts on machines without a driver. This header is compiled both as C and as CUDA.
 *
 * The pointers in these structs point to device memory, and a uint16_t there is an F16. Calls are queued in
 * order, and only `download` waits for them, so keep uploaded host memory unchanged until then. After the
 * first failure all calls do nothing, and `failure` describes that failure. */
#pragma once

#include "common/modelfile/weights.h"

#define GPU_MODULE "libtokpace-cuda.so"
#define GPU_TABLE_SYMBOL "TOKPACE_GPU"

enum {
    GPU_TABLE_VERSION = 4,
    GPU_ROW_STEP = 8, /* a row's length must be a multiple of this, for loads of 16 bytes */
    GPU_LARGEST_HEAD = 256,
    /* Attention reads each head as if it had 64, 128 or 256 dimensions, and ignores the excess. So this many
     * values must follow the KV cache. */
    GPU_CACHE_SLACK = 64,
    GPU_MOST_EXPERTS = 1024,
    /* Up to this many tokens share one read of the weights, need no cuBLAS, and can be captured in a graph.
     * A token's results are then the same to the last bit, whatever else is in its batch. */
    GPU_FEW_TOKENS = 32,
    GPU_LONGEST_RUN = 64,
    GPU_ATTENTION_BLOCKS = 2, /* the thread blocks of attention that fit on a multiprocessor */
    GPU_GRAPHS = GPU_FEW_TOKENS,
};

/* A matrix in row-major order. Each component of a quantised type has an array of its own, so that all loads
 * are aligned. All float types are held as F16. In a layer of experts, `rows` counts one expert's rows, and
 * the experts follow each other in each array. */
typedef struct {
    WeightType type;
    uint32_t rows, columns;
    const uint8_t *values;       /* F16, or the bit planes of the quants' low bits */
    const uint32_t *high_planes; /* the bit planes of the quants' high bits */
    const uint16_t *scales;      /* each is followed by its min, if the type has mins */
    const int8_t *group_scales;  /* each is followed by its group min, if the type has mins */
} GpuMatrix;

/* Weights that the next matmul reads first. A kernel that would leave the memory idle has them fetched into
 * the L2 cache. The range may be empty. */
typedef struct {
    const uint8_t *start;
    size_t bytes;
} GpuPrefetch;

/* Kernels read the tokens' positions from device memory, so one captured graph works for every position. */
typedef struct {
    uint32_t position, sequence;
} GpuTokenPosition;

/* One layer's queries and KV cache. Each head in them is padded with zeros to gpu_padded_head. */
typedef struct {
    const GpuTokenPosition *positions;
    uint32_t n_heads, n_kv_heads, head_dim, context;
    uint16_t *queries;
    /* Indexed by sequence, KV head and position. Each entry is a key followed by its value. */
    uint16_t *cache;
} GpuHeads;

/* What turns the products of the query, key and value matrices into heads, in this order. */
typedef struct {
    const float *biases[3]; /* each may be NULL */
    const float *norms[2];  /* for an RMS norm of each query and key head; both or neither are NULL */
    float epsilon;
    const float *rope_frequencies;
    float rope_gain;
} GpuHeadSteps;

/* Up to GPU_FEW_TOKENS choices of one expert, which are listed in `members` from `first` on. */
typedef struct {
    uint32_t expert, first, count;
} GpuExpertTile;

/* The experts that some tokens have chosen. Token T makes the choices T * n_used and up, best first. */
typedef struct {
    uint32_t n_experts, n_used;
    float *weights;       /* one for each choice */
    uint32_t *members;    /* room for n_experts * tokens */
    GpuExpertTile *tiles; /* room for gpu_expert_tiles; those that are not needed get a count of 0 */
} GpuRouting;

/* Fills `routing` from the router's logits. The weights are a softmax over the chosen experts if `normalised`
 * is set, and otherwise over all of them. Of two experts with the same logit, the first is preferred. */
typedef struct {
    const float *logits;
    uint32_t tokens;
    bool normalised;
    GpuRouting routing;
} GpuRoute;

typedef enum {
    GPU_STORE,  /* `products` gets the matrices' results side by side, times `scale` */
    GPU_SWIGLU, /* `gated` gets SiLU(the first matrix's result) times the second's */
    GPU_GEGLU,  /* the same with GELU, in its tanh form */
    GPU_HEADS,  /* the three results go through `head_steps` into `heads` */
} GpuOutputMode;

/* Multiplies some tokens' input rows by up to three matrices, in F16 with F32 sums. */
typedef struct {
    const uint16_t *input;
    uint32_t tokens, count;
    GpuMatrix matrices[3];
    /* If this has experts, there is a row of results for each choice, and not for each token. */
    GpuRouting routing;
    bool input_by_choice; /* the same holds for the rows of `input` */
    GpuOutputMode mode;
    float scale;
    float *products; /* every mode may overwrite this with all the results */
    uint16_t *gated;
    GpuHeads heads;
    GpuHeadSteps head_steps;
    uint16_t *dequantized; /* room for `dequantized_count` weights: a row or more, unless all are F16 */
    size_t dequantized_count;
} GpuMatmul;

/* Up to GPU_LONGEST_RUN neighbours in a batch that are also neighbours in one sequence. */
typedef struct {
    uint32_t first, count;
} GpuRun;

/* Causal attention, once `heads` holds the tokens' queries, keys and values. */
typedef struct {
    GpuHeads heads;
    uint32_t tokens;
    /* These cover the batch. They are not read for GPU_FEW_TOKENS tokens or fewer. */
    const GpuRun *runs;
    uint32_t run_count;
    uint32_t sliding_window; /* 0 for full attention */
    float scale;             /* multiplies the scores */
    uint16_t *out;
    /* The most thread blocks among which one token's positions are divided. */
    uint32_t splits;
    /* If `splits` is over 1, these are room for tokens * n_heads * splits times gpu_partial_floats, and
     * tokens * n_heads zeros, which are left as zeros. */
    float *partials;
    uint32_t *counters;
    GpuPrefetch prefetch;
} GpuAttention;

/* All that happens to the residual stream between two matmuls. The update, if there is one, is added to the
 * residual. Then, if there is a `norm`, the RMS norm of the sum is stored. */
typedef struct {
    float *residual;
    const uint32_t *rows; /* each token's row in `residual` and `update`; NULL means 0, 1, 2 and so on */
    uint32_t tokens, d_model;
    const float *update;
    /* If this has experts, a token's update is the weighted sum of the rows of its choices. */
    GpuRouting routing;
    const float *update_norm; /* if not NULL, the update first goes through an RMS norm */
    float update_scale;
    const float *norm;
    float epsilon;
    uint16_t *normed;
    float *normed_floats; /* if not NULL, this gets the same without the rounding */
    GpuPrefetch prefetch;
} GpuResidual;

/* A padded head is at least half of what attention reads, so a key's excess lies within its own value. The
 * largest kernel has none: both halves of a head share its sums, so a NaN in the excess would spread. */
QUANT_INLINE uint32_t gpu_padded_head(uint32_t head_dim) {
    if (head_dim > GPU_LARGEST_HEAD / 2)
        return GPU_LARGEST_HEAD;
    return head_dim < 32 ? 32 : (head_dim + GPU_ROW_STEP - 1) / GPU_ROW_STEP * GPU_ROW_STEP;
}

/* A head's output is followed by the state of its softmax, padded to 16 bytes. */
QUANT_INLINE uint32_t gpu_partial_floats(uint32_t head_dim) {
    return gpu_padded_head(head_dim) + 4;
}

/* The most tiles that can be needed. No tile is empty, and only an expert's last tile is not full. */
QUANT_INLINE uint32_t gpu_expert_tiles(const GpuRouting *routing, uint32_t tokens) {
    uint32_t choices = tokens * routing->n_used,
             most = routing->n_experts + (tokens > GPU_FEW_TOKENS ? choices / GPU_FEW_TOKENS : 0);
    return choices < most ? choices : most;
}

typedef struct {
    char name[256];
    uint8_t uuid[16];
    /* The versions of the driver and cuBLAS, and the compute capability, such as 13000, 130000 and 90. */
    int driver, blas, capability;
    int multiprocessors;
    double bandwidth_gbs; /* the theoretical memory bandwidth; 0 if the device does not report it */
    bool overlaps;        /* each kernel is launched while the one before it runs */
} GpuInfo;

typedef struct Gpu Gpu;

typedef struct {
    int version;
    /* Opens the first visible device. The result is never NULL: check `failure`, and call `close` in any
     * case. */
    Gpu *(*open)(bool may_overlap, GpuInfo *info);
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
    void (*attend)(Gpu *gpu, const GpuAttention *job);
    void (*add_and_normalise)(Gpu *gpu, const GpuResidual *job);
    void (*route)(Gpu *gpu, const GpuRoute *job);
    /* Between these two, calls of the four functions above are not run. They are captured as the CUDA graph
     * with the number `graph`, which is below GPU_GRAPHS. No other call may be made meanwhile. */
    void (*begin_capture)(Gpu *gpu);
    void (*end_capture)(Gpu *gpu, size_t graph);
    void (*launch_graph)(Gpu *gpu, size_t graph);
    void (*close)(Gpu *gpu);
} GpuTable;
