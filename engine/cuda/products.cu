/* The kernels that finish a matmul from its stored products. */
#include "engine/cuda/products.cuh"

enum {
    FINISH_THREADS = 256,
    HEADS_PER_BLOCK = FINISH_THREADS / WARP,
    PAIRS_PER_LANE = GPU_LARGEST_HEAD / 2 / WARP
};

/* Each thread gates four results. */
__global__ static void gate_products(KERNEL_ARGUMENT GpuMatmul job) {
    await_previous_kernel();
    unsigned d_ff = job.matrices[0].rows, at = 4 * (blockIdx.y * FINISH_THREADS + threadIdx.x);
    if (at >= d_ff)
        return;
    const float *products = job.products + (size_t)blockIdx.x * 2 * d_ff + at;
    float4 gate = *(const float4 *)products, up = *(const float4 *)(products + d_ff);
    *(uint2 *)(job.gated + (size_t)blockIdx.x * d_ff + at) =
        make_uint2(to_halves(apply_gate(job.mode, gate.x, up.x), apply_gate(job.mode, gate.y, up.y)),
                   to_halves(apply_gate(job.mode, gate.z, up.z), apply_gate(job.mode, gate.w, up.w)));
}

/* Each warp finishes one head of one token. The query heads are counted first, then the key heads, and then
 * the value heads. */
__global__ static void store_heads(KERNEL_ARGUMENT GpuMatmul job) {
    await_previous_kernel();
    unsigned token = blockIdx.x, head_dim = job.heads.head_dim, width = products_before(job, job.count),
             start = (blockIdx.y * HEADS_PER_BLOCK + threadIdx.x / WARP) * head_dim;
    if (start >= width)
        return;
    unsigned matrix =
                 (start >= products_before(job, KEY_MATRIX)) + (start >= products_before(job, VALUE_MATRIX)),
             first_row = start - products_before(job, matrix);
    const float *head = job.products + (size_t)token * width + start,
                *norm = matrix == VALUE_MATRIX ? NULL : job.head_steps.norms[matrix];
    float2 pairs[PAIRS_PER_LANE];
    float squares = 0;
    UNROLLED
    for (unsigned i = 0; i < PAIRS_PER_LANE; i++) {
        unsigned at = 2 * (i * WARP + threadIdx.x % WARP);
        pairs[i] = at < head_dim ? with_bias(job, matrix, first_row + at, *(const float2 *)(head + at))
                                 : make_float2(0, 0);
        squares += pairs[i].x * pairs[i].x + pairs[i].y * pairs[i].y;
    }
    float scale = norm ? rsqrtf(warp_sum(squares) / (float)head_dim + job.head_steps.epsilon) : 1;
    UNROLLED
    for (unsigned i = 0; i < PAIRS_PER_LANE; i++) {
        unsigned at = 2 * (i * WARP + threadIdx.x % WARP);
        if (at < head_dim)
            store_head_pair(
                job, token, matrix, first_row + at,
                norm ? make_float2(pairs[i].x * scale * norm[at], pairs[i].y * scale * norm[at + 1])
                     : pairs[i]);
    }
}

void gpu_finish_products(Gpu *gpu, const GpuMatmul *job) {
    unsigned results = job->tokens * (job->routing.n_experts ? job->routing.n_used : 1);
    if (is_gated(job->mode))
        launch(gpu, gate_products, dim3(results, ceil_div(job->matrices[0].rows, 4 * FINISH_THREADS)),
               FINISH_THREADS, *job);
    if (job->mode == GPU_HEADS)
        launch(gpu, store_heads,
               dim3(results, ceil_div(job->heads.n_heads + 2 * job->heads.n_kv_heads, HEADS_PER_BLOCK)),
               FINISH_THREADS, *job);
}
