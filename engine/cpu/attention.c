/* Divides attention among the threads. A task is a block of queries for one KV head. Decoding has too few of
 * those for the threads, so they then share each head's cache by segments, as in Flash-Decoding. The segments
 * are merged in the same order either way, so the results have the same bits. */
#include "common/util/alloc.h"
#include "engine/cpu/query_block.h"

/* The query rows in a block. This is a multiple of the x86 kernels' tile sizes, and that many rows of scores
 * take a third of the L1 cache. */
enum { QUERY_BLOCK_ROWS = 24 };
/* The positions in a segment. Merging one costs a few percent of attending to it. */
enum { SEGMENT = 4 * KV_TILE };
/* With this many tasks for each thread, the load is even enough without sharing them. */
enum { ENOUGH_TASKS = 4 };

bool attention_init(Attention *attention, const ModelShape *shape, const BackendConfig *config, Error *err) {
    size_t heads_per_kv = shape->n_heads / shape->n_kv_heads;
    *attention = (Attention){
        .shape = shape,
        .heads_per_kv = heads_per_kv,
        .padded_dim = round_up(shape->head_dim, PANEL_ROWS),
        .block_tokens = MAX(QUERY_BLOCK_ROWS / heads_per_kv, 1),
        .block_starts = xcalloc(config->batch + 1, sizeof(size_t)),
    };
    attention->scratch_bytes = query_block_lay_out(&(QueryBlock){.attention = attention}, NULL);
    size_t partials = ENOUGH_TASKS * config->threads * divide_up(config->context, SEGMENT);
    return kv_cache_init(&attention->cache, shape, config, err) &&
           page_alloc(&attention->scratch, config->threads * attention->scratch_bytes, "attention scores",
                      err) &&
           page_alloc_sparse(&attention->partials, partials * partial_floats(attention) * sizeof(float),
                             "partial attention", err);
}

void attention_release(Attention *attention) {
    kv_cache_release(&attention->cache);
    page_free(&attention->scratch);
    page_free(&attention->partials);
    free(attention->block_starts);
    *attention = (Attention){0};
}

typedef struct {
    const Attention *attention;
    const ComputeContext *compute;
    size_t layer, n_blocks;
    size_t segments; /* of the longest sequence, if the threads share them; otherwise 0 */
    const BatchItem *items;
    const float *queries;
    float *out;
} AttentionJob;

typedef struct {
    QueryBlock block;
    size_t offset;     /* of the block's first token, in the job's queries and outputs */
    size_t start, end; /* the positions that any of its tokens see, from the start of a tile */
} Task;

/* The order is head by head, so that a head's keys stay in the CPU's cache. Within a head the last blocks go
 * first, because they attend to the most positions. */
static Task task_at(const AttentionJob *job, size_t index, size_t thread) {
    const Attention *attention = job->attention;
    const size_t *tokens = &attention->block_starts[job->n_blocks - 1 - index % job->n_blocks];
    Task task = {.block = {.attention = attention,
                           .kernels = &job->compute->kernels,
                           .items = job->items + tokens[0],
                           .rows = (tokens[1] - tokens[0]) * attention->heads_per_kv,
                           .layer = job->layer,
                           .kv_head = index / job->n_blocks,
                           .window = model_shape_attention(attention->shape, job->layer).window,
                           .matmul_scratch = compute_scratch(job->compute, thread)},
                 .offset = tokens[0] * attention->shape->n_heads * attention->shape->head_dim,
                 .end = job->items[tokens[1] - 1].position + 1U};
    task.start = query_block_first_visible(&task.block, task.block.items) / KV_TILE * KV_TILE;
    query_block_lay_out(&task.block, (uint8_t *)attention->scratch.data + thread * attention->scratch_bytes);
    return task;
}

static void attend_segment(const Task *task, size_t segment, Partial partial) {
    query_block_attend(&task->block, MAX(segment * SEGMENT, task->start),
                       MIN((segment + 1) * SEGMENT, task->end), partial);
}

static Partial shared_partial(const AttentionJob *job, size_t index) {
    return partial_at(job->attention, job->attention->partials.data, index);
}

static void attend_shared_segments(void *context, size_t begin, size_t end, size_t thread) {
    const AttentionJob *job = context;
    for (size_t i = begin; i < end; i++) {
        Task task = task_at(job, i / job->segments, thread);
        query_block_load(&task.block, job->queries + task.offset);
        attend_segment(&task, i % job->segments, shared_partial(job, i));
    }
}

/* Returns the attention over one segment. Unless the threads have shared that work, it is computed into the
 * spare Partial number `spare`. */
static Partial segment_result(const AttentionJob *job, size_t index, const Task *task, size_t segment,
                              size_t spare) {
    if (job->segments)
        return shared_partial(job, index * job->segments + segment);
    Partial partial = partial_at(job->attention, task->block.spare_partials, spare);
    attend_segment(task, segment, partial);
    return partial;
}

static void finish_tasks(void *context, size_t begin, size_t end, size_t thread) {
    const AttentionJob *job = context;
    for (size_t i = begin; i < end; i++) {
        Task task = task_at(job, i, thread);
        if (!job->segments)
            query_block_load(&task.block, job->queries + task.offset);
        Partial total = segment_result(job, i, &task, task.start / SEGMENT, 0);
        for (size_t segment = task.start / SEGMENT + 1; segment * SEGMENT < task.end; segment++)
            partial_merge(&task.block, total, segment_result(job, i, &task, segment, 1));
        query_block_store(&task.block, total, job->out + task.offset);
    }
}

void attention_run(const Attention *attention, const ComputeContext *compute, size_t layer,
                   const Batch *batch, const float *queries, float *out) {
    const BatchItem *items = batch->items;
    AttentionJob job = {attention, compute, layer, .items = items, .queries = queries, .out = out};
    size_t *starts = attention->block_starts, last_position = 0;
    for (size_t i = 0; i < batch->count; i++) {
        if (!i || i - starts[job.n_blocks - 1] == attention->block_tokens ||
            items[i].sequence != items[i - 1].sequence || items[i].position != items[i - 1].position + 1)
            starts[job.n_blocks++] = i;
        last_position = MAX(last_position, items[i].position);
    }
    starts[job.n_blocks] = batch->count;
    size_t tasks = job.n_blocks * attention->cache.n_heads;
    if (last_position >= SEGMENT && tasks < ENOUGH_TASKS * pool_size(compute->pool)) {
        job.segments = last_position / SEGMENT + 1;
        pool_for(compute->pool, tasks * job.segments, 1, attend_shared_segments, &job);
    }
    pool_for(compute->pool, tasks, 1, finish_tasks, &job);
}
