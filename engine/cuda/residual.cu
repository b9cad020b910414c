/* The one kernel between two matmuls: it sums the experts, adds the update to the residual, and normalises.
 */
#include "engine/cuda/module.cuh"

/* A token's time is the latency of its loads, so it gets many threads. Any more would not fit beside the
 * thread blocks of the matmul before it, and so could not be launched early. */
enum { MOST_RESIDUAL_THREADS = 384, PREFETCH_BYTES_PER_BLOCK = 128 << 10 };

DEVICE_INLINE float4 add_scaled(float4 sum, float scale, float4 x) {
    return make_float4(sum.x + scale * x.x, sum.y + scale * x.y, sum.z + scale * x.z, sum.w + scale * x.w);
}

DEVICE_INLINE float4 weighted(float4 x, float scale, const float *weights, unsigned at) {
    float4 by = weights ? ((const float4 *)weights)[at] : make_float4(1, 1, 1, 1);
    return make_float4(x.x * scale * by.x, x.y * scale * by.y, x.z * scale * by.z, x.w * scale * by.w);
}

DEVICE_INLINE float sum_of_squares(float4 x) {
    return x.x * x.x + x.y * x.y + x.z * x.z + x.w * x.w;
}

/* Returns an RMS norm's factor, from each thread's share of the squares. Every thread must call this, and
 * each call needs shared memory of its own in `sums`. */
DEVICE_INLINE float norm_factor(const GpuResidual &job, float squares, float *sums) {
    unsigned lane = threadIdx.x % WARP;
    squares = warp_sum(squares);
    if (!lane)
        sums[threadIdx.x / WARP] = squares;
    __syncthreads();
    return rsqrtf(warp_sum(lane < blockDim.x / WARP ? sums[lane] : 0) / (float)job.d_model + job.epsilon);
}

DEVICE_INLINE float4 update_at(const GpuResidual &job, size_t row, unsigned at) {
    const float4 *update = (const float4 *)job.update + at;
    if (!job.routing.n_experts)
        return update[row * (job.d_model / 4)];
    float4 sum = make_float4(0, 0, 0, 0);
    for (size_t choice = row * job.routing.n_used; choice < (row + 1) * job.routing.n_used; choice++)
        sum = add_scaled(sum, job.routing.weights[choice], update[choice * (job.d_model / 4)]);
    return sum;
}

/* Each thread block handles one token, and any further blocks prefetch. A thread reads back only what it
 * wrote itself. The bounds hold a thread to 64 registers, which MOST_RESIDUAL_THREADS counts on. */
__global__ static void __launch_bounds__(1024, 1) add_and_normalise(KERNEL_ARGUMENT GpuResidual job) {
    __shared__ float sums[2][MOST_RESIDUAL_THREADS / WARP];
    await_previous_kernel();
    if (blockIdx.x >= job.tokens) {
        prefetch_share(job.prefetch, blockIdx.x - job.tokens, gridDim.x - job.tokens);
        return;
    }
    unsigned length = job.d_model / 4;
    size_t row = job.rows ? job.rows[blockIdx.x] : blockIdx.x, out = (size_t)blockIdx.x * length;
    float4 *residual = (float4 *)job.residual + row * length;
    float scale = job.update_scale, squares = 0;
    if (job.update && job.update_norm) {
        NOT_UNROLLED
        for (unsigned at = threadIdx.x; at < length; at += blockDim.x)
            squares += sum_of_squares(update_at(job, row, at));
        scale *= norm_factor(job, squares, sums[0]);
        squares = 0;
    }
    NOT_UNROLLED
    for (unsigned at = threadIdx.x; at < length; at += blockDim.x) {
        float4 sum = residual[at];
        if (job.update)
            residual[at] = sum =
                add_scaled(sum, 1, weighted(update_at(job, row, at), scale, job.update_norm, at));
        squares += sum_of_squares(sum);
    }
    if (!job.norm)
        return;
    scale = norm_factor(job, squares, sums[1]);
    NOT_UNROLLED
    for (unsigned at = threadIdx.x; at < length; at += blockDim.x) {
        float4 normed = weighted(residual[at], scale, job.norm, at);
        ((uint2 *)job.normed)[out + at] =
            make_uint2(to_halves(normed.x, normed.y), to_halves(normed.z, normed.w));
        if (job.normed_floats)
            ((float4 *)job.normed_floats)[out + at] = normed;
    }
}

void gpu_add_and_normalise(Gpu *gpu, const GpuResidual *job) {
    unsigned threads = ceil_div(job->d_model / 4, WARP) * WARP;
    launch(gpu, add_and_normalise, job->tokens + ceil_div(job->prefetch.bytes, PREFETCH_BYTES_PER_BLOCK),
           threads < MOST_RESIDUAL_THREADS ? threads : (unsigned)MOST_RESIDUAL_THREADS, *job);
}
