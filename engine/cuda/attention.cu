/* Causal grouped-query attention. The softmax is kept as a running maximum and sum, so no scores are stored.
 */
#include "engine/cuda/module.cuh"

/* A single token has only its heads to fill the device with, so each gets many warps. */
enum { MOST_WARPS = 16, WARPS_IN_PROMPT = 4, LANE_SHARE = GPU_LARGEST_HEAD / WARP };

__device__ static inline uint16_t *cache_of(const GpuAttention &job, unsigned sequence, unsigned kv_head) {
    return job.cache + ((size_t)sequence * job.kv_heads + kv_head) * job.context * 2 * job.head_size;
}

__device__ static inline float biased(const float *head, const float *bias, unsigned start, unsigned at) {
    return bias ? head[at] + bias[start + at] : head[at];
}

/* A block takes one head of one token, first the queries' and then the keys', and a thread one pair. */
__global__ static void turn_and_store(GpuAttention job) {
    unsigned token = blockIdx.x, at = 2 * threadIdx.x, size = job.head_size;
    bool is_key = blockIdx.y >= job.heads;
    unsigned head = is_key ? blockIdx.y - job.heads : blockIdx.y;
    size_t origin = ((size_t)token * (is_key ? job.kv_heads : job.heads) + head) * size;
    const float *row = (is_key ? job.keys : job.queries) + origin,
                *bias = is_key ? job.key_bias : job.query_bias,
                *norm = is_key ? job.key_norm : job.query_norm;
    float x = biased(row, bias, head * size, at), y = biased(row, bias, head * size, at + 1);
    if (norm) {
        float squares = 0;
        for (unsigned i = 0; i < size; i++)
            squares += biased(row, bias, head * size, i) * biased(row, bias, head * size, i);
        float scale = 1 / sqrtf(squares / (float)size + job.epsilon);
        x *= scale * norm[at];
        y *= scale * norm[at + 1];
        /* Queries are turned in place. */
        __syncthreads();
    }
    GpuPlace place = job.places[token];
    float angle = (float)place.position * job.frequencies[threadIdx.x], cosine = job.rope_gain * cosf(angle),
          sine = job.rope_gain * sinf(angle), first = x * cosine - y * sine, second = x * sine + y * cosine;
    if (!is_key) {
        job.queries[origin + at] = first;
        job.queries[origin + at + 1] = second;
        return;
    }
    uint16_t *stored = cache_of(job, place.sequence, head) + (size_t)place.position * 2 * size + at;
    stored[0] = to_half(first);
    stored[1] = to_half(second);
    stored[size] = to_half(biased(job.values + origin, job.value_bias, head * size, at));
    stored[size + 1] = to_half(biased(job.values + origin, job.value_bias, head * size, at + 1));
}

/* A block takes one head of one token. Its warps share the positions, and a warp's lanes the dimensions. */
__global__ static void __launch_bounds__(MOST_WARPS *WARP) attend(GpuAttention job) {
    __shared__ float tops[MOST_WARPS], totals[MOST_WARPS], mixes[MOST_WARPS][GPU_LARGEST_HEAD];
    unsigned size = job.head_size, lane = threadIdx.x % WARP, warp = threadIdx.x / WARP,
             warps = blockDim.x / WARP;
    GpuPlace place = job.places[blockIdx.x];
    size_t origin = ((size_t)blockIdx.x * job.heads + blockIdx.y) * size;
    const uint16_t *cache = cache_of(job, place.sequence, blockIdx.y / (job.heads / job.kv_heads));
    float query[LANE_SHARE], mix[LANE_SHARE], top = -1e30F, total = 0;
    for (unsigned i = 0; i < LANE_SHARE; i++) {
        query[i] = lane + i * WARP < size ? job.queries[origin + lane + i * WARP] / sqrtf((float)size) : 0;
        mix[i] = 0;
    }
    unsigned oldest = job.window && place.position >= job.window ? place.position + 1 - job.window : 0;
    for (unsigned position = oldest + warp; position <= place.position; position += warps) {
        const uint16_t *key = cache + (size_t)position * 2 * size + lane;
        float score = 0, value[LANE_SHARE];
        for (unsigned i = 0; i < LANE_SHARE; i++) {
            bool within = lane + i * WARP < size;
            score += within ? query[i] * from_half(key[i * WARP]) : 0;
            value[i] = within ? from_half(key[size + i * WARP]) : 0;
        }
        score = warp_sum(score);
        float higher = fmaxf(top, score), fading = expf(top - higher), weight = expf(score - higher);
        top = higher;
        total = total * fading + weight;
        for (unsigned i = 0; i < LANE_SHARE; i++)
            mix[i] = mix[i] * fading + weight * value[i];
    }
    for (unsigned i = 0; i < LANE_SHARE; i++)
        mixes[warp][lane + i * WARP] = mix[i];
    if (!lane) {
        tops[warp] = top;
        totals[warp] = total;
    }
    __syncthreads();
    for (unsigned other = 0; other < warps; other++)
        top = fmaxf(top, tops[other]);
    for (unsigned at = threadIdx.x; at < size; at += blockDim.x) {
        float sum = 0, weights = 0;
        for (unsigned other = 0; other < warps; other++) {
            float fading = expf(tops[other] - top);
            sum += fading * mixes[other][at];
            weights += fading * totals[other];
        }
        job.out[origin + at] = sum / weights;
    }
}

void gpu_attend(Gpu *gpu, const GpuAttention *job) {
    launch(gpu, turn_and_store, dim3(job->tokens, job->heads + job->kv_heads), job->head_size / 2, *job);
    launch(gpu, attend, dim3(job->tokens, job->heads),
           (job->tokens <= GPU_FEW_TOKENS ? MOST_WARPS : WARPS_IN_PROMPT) * WARP, *job);
}
