/* Causal grouped-query attention. The queries of a run that share a KV head are numbered by token and then by
 * head, and are cut into tiles, so a key is read once for all the queries of a tile.
 *
 * The positions are split among thread blocks, so that a few tokens at great depth fill the device. Each
 * block stores a partial result, and the last to finish merges them. When decoding, the warps of a block
 * split its positions again. In a prompt they take a tile each, and share their reads in the L1 cache. */
#include "engine/cuda/attention_tile.cuh"

enum { ATTENTION_WARPS = 4, SPLIT_STEP = ATTENTION_WARPS * TILE_POSITIONS };
/* Merging costs about as much as two steps when decoding. A prompt's blocks have far more to merge. */
enum { SHORTEST_SPLIT = 2 * SPLIT_STEP, SHORTEST_SPLIT_IN_PROMPT = 8 * SPLIT_STEP };

struct AttentionPlan {
    GpuAttention job;
    unsigned warps_per_tile, blocks_per_run, shortest_split;
};

/* The queries of one thread block, which are numbered from 0 here. */
struct BlockQueries {
    unsigned first_token, first, count, group;
    GpuTokenPosition start; /* of the run */
};

/* Four dimensions of a query's output over some positions, before the division by `total`. */
struct Partial {
    float4 sum;
    float maximum, total;
};

DEVICE_INLINE Partial merged(Partial a, Partial b) {
    float maximum = fmaxf(a.maximum, b.maximum), x = exp2f(a.maximum - maximum),
          y = exp2f(b.maximum - maximum);
    return {make_float4(x * a.sum.x + y * b.sum.x, x * a.sum.y + y * b.sum.y, x * a.sum.z + y * b.sum.z,
                        x * a.sum.w + y * b.sum.w),
            maximum, x * a.total + y * b.total};
}

/* A query's number among all the batch's heads. */
DEVICE_INLINE size_t head_index(const GpuAttention &job, const BlockQueries &queries, unsigned query) {
    unsigned at = queries.first + query;
    return (size_t)(queries.first_token + at / queries.group) * job.heads.n_heads +
           blockIdx.y * queries.group + at % queries.group;
}

DEVICE_INLINE Positions visible_to(const GpuAttention &job, const BlockQueries &queries, unsigned query) {
    unsigned end = queries.start.position + (queries.first + query) / queries.group + 1;
    return {job.sliding_window && end > job.sliding_window ? end - job.sliding_window : 0, end};
}

DEVICE_INLINE void store_output(const GpuAttention &job, size_t head, unsigned dimension, Partial result) {
    unsigned *out = (unsigned *)(job.out + head * job.heads.head_dim + dimension);
    float scale = __fdividef(1, result.total);
    out[0] = to_halves(scale * result.sum.x, scale * result.sum.y);
    if (dimension + 2 < job.heads.head_dim)
        out[1] = to_halves(scale * result.sum.z, scale * result.sum.w);
}

DEVICE_INLINE float *partial_of(const GpuAttention &job, size_t head, unsigned split) {
    return job.partials + (head * job.splits + split) * gpu_partial_floats(job.heads.head_dim);
}

/* Every thread must call this. It returns true in the last of `splits` thread blocks to do so, which then
 * sees what all of them stored before. */
DEVICE_INLINE bool finishes_last(uint32_t *counter, unsigned splits) {
    __shared__ bool is_last;
    __threadfence();
    __syncthreads();
    /* atomicInc goes back to 0 after the last block, ready for the next launch. */
    if (!threadIdx.x) {
        is_last = atomicInc(counter, splits - 1) == splits - 1;
        __threadfence();
    }
    __syncthreads();
    return is_last;
}

/* The order of the splits is fixed, so the result does not depend on which block merges them. __ldcg reads
 * past the L1 cache, which other multiprocessors' stores do not reach. */
DEVICE_INLINE void merge_splits(const GpuAttention &job, const BlockQueries &queries, unsigned splits) {
    unsigned padded = gpu_padded_head(job.heads.head_dim), items = ceil_div(job.heads.head_dim, 4);
    for (unsigned item = threadIdx.x; item < queries.count * items; item += blockDim.x) {
        size_t head = head_index(job, queries, item / items);
        unsigned dimension = item % items * 4;
        Partial result = {make_float4(0, 0, 0, 0), NO_SCORE, 0};
        UNROLLED_BY_8
        for (unsigned split = 0; split < splits; split++) {
            const float *stored = partial_of(job, head, split);
            float2 softmax = __ldcg((const float2 *)(stored + padded));
            result = merged(result, {__ldcg((const float4 *)(stored + dimension)), softmax.x, softmax.y});
        }
        store_output(job, head, dimension, result);
    }
}

/* Each warp's results, in shared memory. The spare floats put the rows in different banks. */
template <unsigned HEAD, unsigned QUERIES> struct WarpResults {
    alignas(16) float sums[ATTENTION_WARPS][QUERIES * QUADS][HEAD + 4];
    float2 softmax[ATTENTION_WARPS][QUERIES * QUADS];
};

/* Runs this warp's tile over its share of `split`. A query past the block's last is replaced by the last. */
template <unsigned HEAD, unsigned QUERIES>
DEVICE_INLINE void attend_in_warp(const AttentionPlan &plan, const BlockQueries &queries, Positions split,
                                  WarpResults<HEAD, QUERIES> &results) {
    const GpuAttention &job = plan.job;
    unsigned warp = threadIdx.x / WARP, quad = threadIdx.x % WARP / QUAD,
             first_query = warp / plan.warps_per_tile * QUERIES * QUADS;
    int padded = (int)gpu_padded_head(job.heads.head_dim);
    if (first_query >= queries.count)
        return;
    AttentionTile<HEAD, QUERIES> tile = {};
    UNROLLED
    for (unsigned row = 0; row < 2; row++) {
        unsigned query = min(first_query + row % QUERIES * QUADS + quad, queries.count - 1);
        const uint16_t *stored = job.heads.queries + head_index(job, queries, query) * padded;
        tile.visible[row % QUERIES] = visible_to(job, queries, query);
        tile.maximum[row % QUERIES] = NO_SCORE;
        UNROLLED
        for (unsigned i = 0; i < tile.ROW_CHUNKS; i++) {
            int dimension = (int)(row / QUERIES * tile.ROW + (i * QUAD + threadIdx.x % QUAD) * CHUNK);
            if (dimension < padded)
                tile.queries[row][i] = *(const uint4 *)(stored + dimension);
        }
    }
    const uint16_t *cache = cache_of(job.heads, {0, queries.start.sequence}, blockIdx.y);
    NOT_UNROLLED
    for (split.first += warp % plan.warps_per_tile * TILE_POSITIONS; split.first < split.end;
         split.first += plan.warps_per_tile * TILE_POSITIONS)
        attend_step(tile, cache, padded, split, job.scale * (float)M_LOG2E);
    UNROLLED
    for (unsigned query = 0; query < QUERIES; query++) {
        float total = warp_sum<QUAD>(tile.total[query]);
        if (threadIdx.x % QUAD == 0)
            results.softmax[warp][query * QUADS + quad] = make_float2(tile.maximum[query], total);
    }
    UNROLLED
    for (unsigned i = 0; i < 4 * tile.ROW_OUTPUTS; i++) {
        unsigned row = i % 4 / 2;
        results.sums[warp][row % QUERIES * QUADS + quad]
                    [row / QUERIES * tile.ROW + dimension_of_output(i / 4, i % 2)] =
            tile.outputs[i / 4][i % 4];
    }
}

/* Merges the warps of each tile, and stores the output, or a partial result if the positions were split. */
template <unsigned HEAD, unsigned QUERIES>
DEVICE_INLINE void merge_warps(const AttentionPlan &plan, const BlockQueries &queries, bool is_split,
                               const WarpResults<HEAD, QUERIES> &results) {
    const GpuAttention &job = plan.job;
    unsigned items = ceil_div(job.heads.head_dim, 4);
    for (unsigned item = threadIdx.x; item < queries.count * items; item += blockDim.x) {
        unsigned query = item / items, dimension = item % items * 4, row = query % (QUERIES * QUADS),
                 first_warp = query / (QUERIES * QUADS) * plan.warps_per_tile;
        Partial result = {make_float4(0, 0, 0, 0), NO_SCORE, 0};
        for (unsigned warp = first_warp; warp < first_warp + plan.warps_per_tile; warp++)
            result = merged(result, {*(const float4 *)&results.sums[warp][row][dimension],
                                     results.softmax[warp][row].x, results.softmax[warp][row].y});
        size_t head = head_index(job, queries, query);
        if (!is_split) {
            store_output(job, head, dimension, result);
            continue;
        }
        float *stored = partial_of(job, head, blockIdx.z);
        *(float4 *)(stored + dimension) = result.sum;
        if (!dimension)
            *(float2 *)(stored + gpu_padded_head(job.heads.head_dim)) =
                make_float2(result.maximum, result.total);
    }
}

/* blockIdx.x selects the queries, y the KV head and z the split. A prompt's later queries have more work, so
 * they go first. The grid does not depend on the positions, and blocks that are not needed return at once. */
template <unsigned HEAD, unsigned QUERIES>
__global__ static void __launch_bounds__(ATTENTION_WARPS *WARP, GPU_ATTENTION_BLOCKS)
    attend(KERNEL_ARGUMENT AttentionPlan plan) {
    __shared__ WarpResults<HEAD, QUERIES> results;
    await_previous_kernel();
    const GpuAttention &job = plan.job;
    prefetch_share(job.prefetch, ((size_t)blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x,
                   (size_t)gridDim.z * gridDim.y * gridDim.x);
    unsigned block = gridDim.x - 1 - blockIdx.x, group = job.heads.n_heads / job.heads.n_kv_heads,
             most = ATTENTION_WARPS / plan.warps_per_tile * QUERIES * QUADS,
             first = block % plan.blocks_per_run * most;
    GpuRun run = job.tokens > GPU_FEW_TOKENS ? job.runs[block / plan.blocks_per_run]
                                             : GpuRun{block / plan.blocks_per_run, 1};
    if (first >= run.count * group)
        return;
    BlockQueries queries = {run.first, first, min(most, run.count * group - first), group,
                            job.heads.positions[run.first]};
    Positions all = {visible_to(job, queries, 0).first, visible_to(job, queries, queries.count - 1).end};
    unsigned length = max(plan.shortest_split,
                          ceil_div(all.end - all.first, job.splits * SPLIT_STEP) * SPLIT_STEP),
             splits = ceil_div(all.end - all.first, length), start = all.first + blockIdx.z * length;
    if (blockIdx.z >= splits)
        return;
    attend_in_warp(plan, queries, {start, min(start + length, all.end)}, results);
    __syncthreads();
    merge_warps(plan, queries, splits > 1, results);
    if (splits > 1 && finishes_last(job.counters + head_index(job, queries, 0), splits))
        merge_splits(job, queries, splits);
}

template <unsigned HEAD, unsigned QUERIES> static void launch_attention(Gpu *gpu, const GpuAttention *job) {
    bool decodes = job->tokens <= GPU_FEW_TOKENS;
    unsigned group = job->heads.n_heads / job->heads.n_kv_heads;
    AttentionPlan plan = {*job, ATTENTION_WARPS, ceil_div(group, QUERIES * QUADS), SHORTEST_SPLIT};
    if (!decodes)
        plan = {*job, 1, ceil_div(GPU_LONGEST_RUN * group, ATTENTION_WARPS * QUERIES * QUADS),
                SHORTEST_SPLIT_IN_PROMPT};
    launch(gpu, attend<HEAD, QUERIES>,
           dim3((decodes ? job->tokens : job->run_count) * plan.blocks_per_run, job->heads.n_kv_heads,
                job->splits),
           ATTENTION_WARPS * WARP, plan);
}

/* The largest heads leave registers and shared memory for only eight queries in a tile. */
void gpu_attend(Gpu *gpu, const GpuAttention *job) {
    if (job->heads.head_dim <= 64)
        launch_attention<64, 2>(gpu, job);
    else if (job->heads.head_dim <= 128)
        launch_attention<128, 2>(gpu, job);
    else
        launch_attention<GPU_LARGEST_HEAD, 1>(gpu, job);
}
