/* The matmul for a few tokens, and for experts. Its time goes to reading the weights, so each is read once,
 * turned into F16 in registers, and multiplied by all the tokens on the tensor cores.
 *
 * A tile is eight pairs of rows, one for each quad of a warp. A pair is two neighbouring rows, which RoPE
 * rotates together, or a row of the gate matrix and the same row of the up matrix. So the kernel can apply
 * either step before it stores anything. */
#include "engine/cuda/products.cuh"
#include "engine/cuda/weights.cuh"

/* The tensor cores take the tokens in groups of eight. In one stride, each lane of a quad takes one block. */
enum { MATMUL_WARPS = 8, TOKEN_GROUP = 8, STRIDE = QUAD * QUANT_BLOCK };

struct TilePlan {
    GpuMatmul job;
    unsigned splits;        /* the warps that share a tile, by taking turns along its rows */
    unsigned token_tiles;   /* 1, or with experts gpu_expert_tiles */
    unsigned first_tile[4]; /* of each matrix; past the last matrix, the number of tiles */
};

/* A quad's two rows. They have the same type and length. */
struct RowPair {
    const GpuMatrix *matrices[2];
    size_t starts[2]; /* in weights */
};

/* Adds one warp's share of a tile's products to `sums`. `starts` has the chunk of `input` at which the quad's
 * token of each group starts. Past the end of the rows the weights are 0, so any input will do. */
template <WeightType TYPE, unsigned GROUPS>
DEVICE_INLINE void multiply_tile(const RowPair &rows, const uint4 *input, const unsigned *starts,
                                 unsigned splits, float (*sums)[4]) {
    int columns = (int)rows.matrices[0]->columns, advance = (int)splits * STRIDE,
        own = (int)(threadIdx.x % QUAD) * QUANT_BLOCK, start = (int)(threadIdx.x / WARP % splits) * STRIDE;
    auto load = [&](unsigned row, int column) {
        return load_block<TYPE>(*rows.matrices[row], rows.starts[row] + column, columns - column);
    };
    /* Quantised blocks are loaded a stride ahead. F16 keeps enough bytes in flight without that. */
    constexpr bool QUANTISED = TYPE != WEIGHT_F16;
    StoredBlock<TYPE> next[2] = {};
    if (QUANTISED)
        next[0] = load(0, start + own), next[1] = load(1, start + own);
    NOT_UNROLLED
    for (; start < columns; start += advance) {
        int column = start + own;
        auto load_input = [&](unsigned group, int chunk) {
            return QUANTISED
                       ? input[(size_t)starts[group] + min(column, columns - QUANT_BLOCK) / CHUNK + chunk]
                       : input[starts[group] + min(column + chunk * CHUNK, columns - CHUNK) / CHUNK];
        };
        StoredBlock<TYPE> upper = QUANTISED ? next[0] : load(0, column),
                          lower = QUANTISED ? next[1] : load(1, column);
        uint4 first_group[BLOCK_CHUNKS];
        UNROLLED
        for (int chunk = 0; chunk < BLOCK_CHUNKS; chunk++)
            first_group[chunk] = load_input(0, chunk);
        if (QUANTISED)
            next[0] = load(0, column + advance), next[1] = load(1, column + advance);
        issue_loads();
        UNROLLED
        for (int chunk = 0; chunk < BLOCK_CHUNKS; chunk++) {
            uint4 upper_halves = dequantize_chunk(upper, chunk),
                  lower_halves = dequantize_chunk(lower, chunk);
            UNROLLED
            for (unsigned group = 0; group < GROUPS; group++)
                mma_chunks(sums[group], upper_halves, lower_halves,
                           group ? load_input(group, chunk) : first_group[chunk]);
        }
    }
}

/* The row of results that a tile's token number `index` has: the token's own, or that of its choice. */
DEVICE_INLINE unsigned result_row(const GpuMatmul &job, GpuExpertTile tokens, unsigned index) {
    return job.routing.n_experts ? job.routing.members[tokens.first + index] : index;
}

/* Returns a chunk's number. A token past the tile's last is replaced by the last. */
DEVICE_INLINE unsigned input_start(const GpuMatmul &job, GpuExpertTile tokens, unsigned index) {
    unsigned row = result_row(job, tokens, min(index, tokens.count - 1));
    if (job.routing.n_experts && !job.input_by_choice)
        row /= job.routing.n_used;
    return row * (job.matrices[0].columns / CHUNK);
}

/* A row past the matrix's end is replaced by the last one, and its result is not stored. */
DEVICE_INLINE RowPair rows_of_pair(const GpuMatmul &job, unsigned matrix, unsigned expert, unsigned pair) {
    bool gated = is_gated(job.mode);
    const GpuMatrix &first = job.matrices[matrix];
    auto start = [&](unsigned row) {
        return ((size_t)expert * first.rows + min(row, first.rows - 1)) * first.columns;
    };
    return {{&first, &job.matrices[gated ? 1 : matrix]},
            {start(gated ? pair : 2 * pair), start(gated ? pair : 2 * pair + 1)}};
}

DEVICE_INLINE void store_pair(const GpuMatmul &job, unsigned result, unsigned matrix, unsigned pair,
                              float2 sums) {
    unsigned rows = job.matrices[matrix].rows, row = is_gated(job.mode) ? pair : 2 * pair;
    if (row >= rows)
        return;
    if (is_gated(job.mode)) {
        job.gated[(size_t)result * rows + row] = (uint16_t)to_halves(apply_gate(job.mode, sums.x, sums.y), 0);
    } else if (job.mode == GPU_HEADS) {
        store_head_pair(job, result, matrix, row, with_bias(job, matrix, row, sums));
    } else {
        float *out =
            job.products + (size_t)result * products_before(job, job.count) + products_before(job, matrix);
        out[row] = job.scale * sums.x;
        if (row + 1 < rows)
            out[row + 1] = job.scale * sums.y;
    }
}

/* Neighbouring thread blocks take the same rows for different tiles of tokens, so those of one expert find
 * its weights in the cache. The bounds leave room for 24 warps on a multiprocessor, or 16 with many tokens.
 */
template <unsigned GROUPS>
__global__ static void __launch_bounds__(MATMUL_WARPS *WARP, GROUPS == 1 ? 3 : 2)
    matmul_rows(KERNEL_ARGUMENT TilePlan plan) {
    __shared__ float2 shares[MATMUL_WARPS][GROUPS * TOKEN_GROUP][QUADS];
    await_previous_kernel();
    const GpuMatmul &job = plan.job;
    GpuExpertTile tokens = job.routing.n_experts ? job.routing.tiles[blockIdx.x % plan.token_tiles]
                                                 : GpuExpertTile{0, 0, job.tokens};
    if (!tokens.count)
        return;
    unsigned warp = threadIdx.x / WARP, quad = threadIdx.x % WARP / QUAD,
             tile = (blockIdx.x / plan.token_tiles * MATMUL_WARPS + warp) / plan.splits;
    bool has_tile = tile < plan.first_tile[3];
    unsigned matrix = has_tile ? (tile >= plan.first_tile[1]) + (tile >= plan.first_tile[2]) : 0,
             first_pair = (tile - plan.first_tile[matrix]) * QUADS;

    float sums[GROUPS][4] = {};
    if (has_tile) {
        unsigned starts[GROUPS];
        UNROLLED
        for (unsigned group = 0; group < GROUPS; group++)
            starts[group] = input_start(job, tokens, group * TOKEN_GROUP + quad);
        RowPair rows = rows_of_pair(job, matrix, tokens.expert, first_pair + quad);
#define WITH_TYPE(TYPE) multiply_tile<TYPE, GROUPS>(rows, (const uint4 *)job.input, starts, plan.splits, sums)
        switch (job.matrices[matrix].type) { TYPE_CASES; }
#undef WITH_TYPE
    }
    UNROLLED
    for (unsigned i = 0; i < 2 * GROUPS; i++)
        shares[warp][i / 2 * TOKEN_GROUP + 2 * (threadIdx.x % QUAD) + i % 2][quad] =
            make_float2(sums[i / 2][i % 2], sums[i / 2][2 + i % 2]);
    __syncthreads();

    unsigned first_warp = warp / plan.splits * plan.splits, threads = plan.splits * WARP;
    for (unsigned item = threadIdx.x % threads; has_tile && item < tokens.count * QUADS; item += threads) {
        float2 sum = make_float2(0, 0);
        for (unsigned other = first_warp; other < first_warp + plan.splits; other++) {
            sum.x += shares[other][item / QUADS][item % QUADS].x;
            sum.y += shares[other][item / QUADS][item % QUADS].y;
        }
        store_pair(job, result_row(job, tokens, item / QUADS), matrix, first_pair + item % QUADS, sum);
    }
}

/* With few tokens, a matrix has too few tiles to fill the device unless the warps share them. A prompt's
 * experts fill it anyway, and warps with tiles of their own share their reads of the tokens. */
static unsigned warps_per_tile(const GpuMatmul *job) {
    unsigned splits = 1;
    while (job->tokens <= GPU_FEW_TOKENS && splits < MATMUL_WARPS &&
           2 * splits * STRIDE <= job->matrices[0].columns)
        splits *= 2;
    return splits;
}

static void launch_tiles(Gpu *gpu, const GpuMatmul *job) {
    TilePlan plan = {*job,
                     warps_per_tile(job),
                     job->routing.n_experts ? gpu_expert_tiles(&job->routing, job->tokens) : 1,
                     {0}};
    bool gated = is_gated(job->mode);
    for (unsigned i = 0; i < 3; i++)
        plan.first_tile[i + 1] =
            plan.first_tile[i] +
            (i < (gated ? 1 : job->count) ? ceil_div(job->matrices[i].rows, gated ? QUADS : 2 * QUADS) : 0);
    launch(gpu, job->tokens <= TOKEN_GROUP ? matmul_rows<1> : matmul_rows<GPU_FEW_TOKENS / TOKEN_GROUP>,
           ceil_div(plan.first_tile[3] * plan.splits, MATMUL_WARPS) * plan.token_tiles, MATMUL_WARPS * WARP,
           plan);
}

/* A head's norm needs more rows than a tile has, and the rows of a pair must have the same type. */
static bool can_finish_in_tiles(const GpuMatmul *job) {
    if (job->mode == GPU_HEADS)
        return !job->head_steps.norms[QUERY_MATRIX];
    return !is_gated(job->mode) || job->matrices[0].type == job->matrices[1].type;
}

void gpu_matmul(Gpu *gpu, const GpuMatmul *job) {
    bool uses_tiles = job->tokens <= GPU_FEW_TOKENS || job->routing.n_experts;
    if (uses_tiles && can_finish_in_tiles(job)) {
        launch_tiles(gpu, job);
        return;
    }
    GpuMatmul storing = *job;
    storing.mode = GPU_STORE;
    storing.scale = job->mode == GPU_STORE ? job->scale : 1;
    if (uses_tiles)
        launch_tiles(gpu, &storing);
    else
        gpu_multiply_with_cublas(gpu, &storing);
    gpu_finish_products(gpu, job);
}
