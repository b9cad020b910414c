/* Causal grouped-query attention on the GPU. It uses an online softmax (a running maximum and sum), so no
 * scores are stored. */
#include "engine/cuda/module.cuh"

/* When decoding there is only one thread block for each head, so each block gets many warps to keep the
 * device busy. */
enum { MOST_WARPS = 16, WARPS_IN_PROMPT = 4, DIMS_PER_LANE = GPU_LARGEST_HEAD / WARP };

__device__ static inline uint16_t *cache_of(const GpuAttention &job, unsigned sequence, unsigned kv_head) {
    return job.cache + ((size_t)sequence * job.n_kv_heads + kv_head) * job.context * 2 * job.head_dim;
}

__device__ static inline float with_bias(const float *head, const float *bias, unsigned start, unsigned at) {
    return bias ? head[at] + bias[start + at] : head[at];
}

/* Each thread block handles one head of one token, and each thread one pair of elements. blockIdx.y counts
 * the query heads first, and then the key heads. */
__global__ static void apply_rope_and_store_kv(GpuAttention job) {
    unsigned token = blockIdx.x, at = 2 * threadIdx.x, head_dim = job.head_dim;
    bool is_key = blockIdx.y >= job.n_heads;
    unsigned head = is_key ? blockIdx.y - job.n_heads : blockIdx.y;
    size_t origin = ((size_t)token * (is_key ? job.n_kv_heads : job.n_heads) + head) * head_dim;
    const float *row = (is_key ? job.keys : job.queries) + origin,
                *bias = is_key ? job.key_bias : job.query_bias,
                *norm = is_key ? job.key_norm : job.query_norm;
    float x = with_bias(row, bias, head * head_dim, at), y = with_bias(row, bias, head * head_dim, at + 1);
    if (norm) {
        float squares = 0;
        for (unsigned i = 0; i < head_dim; i++)
            squares += with_bias(row, bias, head * head_dim, i) * with_bias(row, bias, head * head_dim, i);
        float scale = 1 / sqrtf(squares / (float)head_dim + job.epsilon);
        x *= scale * norm[at];
        y *= scale * norm[at + 1];
        /* The queries are rotated in place, so every thread must finish reading the head before any thread
         * writes. */
        __syncthreads();
    }
    GpuTokenPosition where = job.positions[token];
    float angle = (float)where.position * job.frequencies[threadIdx.x],
          cosine = job.rope_attn_factor * cosf(angle), sine = job.rope_attn_factor * sinf(angle),
          first = x * cosine - y * sine, second = x * sine + y * cosine;
    if (!is_key) {
        job.queries[origin + at] = first;
        job.queries[origin + at + 1] = second;
        return;
    }
    uint16_t *stored = cache_of(job, where.sequence, head) + (size_t)where.position * 2 * head_dim + at;
    stored[0] = to_half(first);
    stored[1] = to_half(second);
    stored[head_dim] = to_half(with_bias(job.values + origin, job.value_bias, head * head_dim, at));
    stored[head_dim + 1] = to_half(with_bias(job.values + origin, job.value_bias, head * head_dim, at + 1));
}

/* Each thread block handles one head of one token. The positions are divided among its warps, and the
 * dimensions among each warp's lanes. */
__global__ static void __launch_bounds__(MOST_WARPS *WARP) attend(GpuAttention job) {
    __shared__ float maxima[MOST_WARPS], totals[MOST_WARPS], outputs[MOST_WARPS][GPU_LARGEST_HEAD];
    unsigned head_dim = job.head_dim, lane = threadIdx.x % WARP, warp = threadIdx.x / WARP,
             warps = blockDim.x / WARP;
    GpuTokenPosition where = job.positions[blockIdx.x];
    size_t origin = ((size_t)blockIdx.x * job.n_heads + blockIdx.y) * head_dim;
    const uint16_t *cache = cache_of(job, where.sequence, blockIdx.y / (job.n_heads / job.n_kv_heads));
    float query[DIMS_PER_LANE], output[DIMS_PER_LANE], maximum = -1e30F, total = 0;
    for (unsigned i = 0; i < DIMS_PER_LANE; i++) {
        query[i] =
            lane + i * WARP < head_dim ? job.queries[origin + lane + i * WARP] / sqrtf((float)head_dim) : 0;
        output[i] = 0;
    }
    unsigned oldest = job.sliding_window && where.position >= job.sliding_window
                          ? where.position + 1 - job.sliding_window
                          : 0;
    for (unsigned position = oldest + warp; position <= where.position; position += warps) {
        const uint16_t *key = cache + (size_t)position * 2 * head_dim + lane;
        float score = 0, value[DIMS_PER_LANE];
        for (unsigned i = 0; i < DIMS_PER_LANE; i++) {
            bool within = lane + i * WARP < head_dim;
            score += within ? query[i] * from_half(key[i * WARP]) : 0;
            value[i] = within ? from_half(key[head_dim + i * WARP]) : 0;
        }
        score = warp_sum(score);
        float new_maximum = fmaxf(maximum, score), rescale = expf(maximum - new_maximum),
              weight = expf(score - new_maximum);
        maximum = new_maximum;
        total = total * rescale + weight;
        for (unsigned i = 0; i < DIMS_PER_LANE; i++)
            output[i] = output[i] * rescale + weight * value[i];
    }
    for (unsigned i = 0; i < DIMS_PER_LANE; i++)
        outputs[warp][lane + i * WARP] = output[i];
    if (!lane) {
        maxima[warp] = maximum;
        totals[warp] = total;
    }
    __syncthreads();
    for (unsigned other = 0; other < warps; other++)
        maximum = fmaxf(maximum, maxima[other]);
    for (unsigned at = threadIdx.x; at < head_dim; at += blockDim.x) {
        float sum = 0, weights = 0;
        for (unsigned other = 0; other < warps; other++) {
            float rescale = expf(maxima[other] - maximum);
            sum += rescale * outputs[other][at];
            weights += rescale * totals[other];
        }
        job.out[origin + at] = sum / weights;
    }
}

void gpu_attend(Gpu *gpu, const GpuAttention *job) {
    launch(gpu, apply_rope_and_store_kv, dim3(job->tokens, job->n_heads + job->n_kv_heads), job->head_dim / 2,
           *job);
    launch(gpu, attend, dim3(job->tokens, job->n_heads),
           (job->tokens <= GPU_FEW_TOKENS ? MOST_WARPS : WARPS_IN_PROMPT) * WARP, *job);
}
