/* Checks attention, on a KV cache that holds NaN wherever no token has been stored. */
#include <math.h>

#include "common/util/alloc.h"
#include "engine/cuda/checker.h"

enum { SEQUENCES = 3, KV_HEADS = 2 };

typedef struct {
    uint32_t head_dim, group, sliding_window, splits;
    /* For each sequence, the position of its first token in the batch, and the number of its tokens. */
    GpuRun tokens[SEQUENCES];
} AttentionCase;

typedef struct {
    GpuAttention job;
    GpuTokenPosition *positions;
    float *queries, *cache;
} AttentionFixture;

static float *random_heads(GpuChecker *checker, size_t count, uint32_t head_dim, size_t slack) {
    size_t padded = gpu_padded_head(head_dim);
    float *values = checker_random(checker, count * padded + slack);
    for (size_t head = 0; head < count; head++)
        for (size_t i = head_dim; i < padded; i++)
            values[head * padded + i] = 0;
    return values;
}

static void set_up_cache(GpuChecker *checker, const AttentionCase *test, AttentionFixture *fixture) {
    GpuHeads *heads = &fixture->job.heads;
    size_t entry = 2 * (size_t)gpu_padded_head(test->head_dim), strips = (size_t)SEQUENCES * KV_HEADS;
    fixture->cache = random_heads(checker, strips * heads->context * 2, test->head_dim, GPU_CACHE_SLACK);
    for (size_t strip = 0; strip < strips; strip++) {
        GpuRun own = test->tokens[strip / KV_HEADS];
        for (size_t i = (own.first + own.count) * entry; i < heads->context * entry; i++)
            fixture->cache[strip * heads->context * entry + i] = NAN;
    }
    heads->cache =
        checker_copy_halves(checker, fixture->cache, strips * heads->context * entry + GPU_CACHE_SLACK);
}

/* The scale makes the scores differ enough that a few positions decide each result. */
static AttentionFixture set_up(GpuChecker *checker, const AttentionCase *test) {
    CudaDevice *device = checker->device;
    AttentionFixture fixture = {
        .job = {
            .heads = {.n_heads = KV_HEADS * test->group, .n_kv_heads = KV_HEADS, .head_dim = test->head_dim},
            .sliding_window = test->sliding_window,
            .scale = 6 / sqrtf((float)test->head_dim),
            .splits = test->splits}};
    GpuAttention *job = &fixture.job;
    for (const GpuRun *own = test->tokens; own < test->tokens + SEQUENCES; own++) {
        job->tokens += own->count;
        job->heads.context = MAX(job->heads.context, own->first + own->count);
    }
    GpuTokenPosition *position = fixture.positions = checker_allocate(checker, job->tokens, sizeof *position);
    for (uint32_t sequence = 0; sequence < SEQUENCES; sequence++)
        for (uint32_t i = 0; i < test->tokens[sequence].count; i++)
            *position++ = (GpuTokenPosition){test->tokens[sequence].first + i, sequence};
    GpuRun *runs = checker_allocate(checker, job->tokens, sizeof *runs);
    job->run_count = gpu_find_runs(fixture.positions, job->tokens, runs);
    job->runs = device_copy(device, runs, job->run_count * sizeof *runs);
    job->heads.positions = device_copy(device, fixture.positions, job->tokens * sizeof *position);
    size_t heads = (size_t)job->tokens * job->heads.n_heads;
    fixture.queries = random_heads(checker, heads, test->head_dim, 0);
    job->heads.queries =
        checker_copy_halves(checker, fixture.queries, heads * gpu_padded_head(test->head_dim));
    job->partials =
        device_allocate(device, heads * test->splits * gpu_partial_floats(test->head_dim) * sizeof(float));
    job->counters = device_zeros(device, heads * sizeof(uint32_t));
    job->out = device_allocate(device, heads * test->head_dim * sizeof(uint16_t));
    set_up_cache(checker, test, &fixture);
    job->prefetch = (GpuPrefetch){(const uint8_t *)job->heads.queries, heads * test->head_dim};
    return fixture;
}

/* `head` counts through the whole batch. The size is that of the weights alone, as the values are about 1. */
static void compare_head(GpuChecker *checker, const AttentionFixture *fixture, size_t head,
                         const float *got) {
    const GpuAttention *job = &fixture->job;
    size_t head_dim = job->heads.head_dim, padded = gpu_padded_head(job->heads.head_dim),
           n_heads = job->heads.n_heads;
    GpuTokenPosition where = fixture->positions[head / n_heads];
    size_t strip = (size_t)where.sequence * KV_HEADS + head % n_heads / (n_heads / KV_HEADS);
    double output[GPU_LARGEST_HEAD] = {0}, total = 0, squares = 0;
    for (size_t back = 0; back <= where.position && (!job->sliding_window || back < job->sliding_window);
         back++) {
        const float *key = fixture->cache + (strip * job->heads.context + where.position - back) * 2 * padded;
        double score = 0;
        for (size_t i = 0; i < head_dim; i++)
            score += (double)fixture->queries[head * padded + i] * key[i];
        double weight = exp(job->scale * score);
        total += weight;
        squares += weight * weight;
        for (size_t i = 0; i < head_dim; i++)
            output[i] += weight * key[padded + i];
    }
    for (size_t i = 0; i < head_dim; i++)
        checker_compare(checker, got[head * head_dim + i],
                        (ReferenceSum){output[i] / total, sqrt(squares) / total});
}

static void check_cases(GpuChecker *checker, const AttentionCase *cases, size_t count) {
    for (const AttentionCase *test = cases; test < cases + count; test++) {
        AttentionFixture fixture = set_up(checker, test);
        size_t heads = (size_t)fixture.job.tokens * fixture.job.heads.n_heads;
        checker->device->table->attend(checker->device->gpu, &fixture.job);
        const float *got = checker_download_halves(checker, fixture.job.out, heads * test->head_dim);
        const uint32_t *counters = checker_download(checker, fixture.job.counters, heads * sizeof *counters);
        for (size_t head = 0; head < heads; head++) {
            compare_head(checker, &fixture, head, got);
            checker_require(checker, !counters[head]);
        }
        checker_end_case(checker);
    }
}

/* Each of the three sizes of kernel decodes, and reads a prompt that shares its batch. */
void check_attention(GpuChecker *checker) {
    static const AttentionCase CASES[] = {
        {10, 3, 0, 1, {{0, 1}, {15, 3}, {70, 1}}},
        {128, 20, 9, 1, {{7, 4}, {0, 0}, {40, 1}}},
        {136, 9, 0, 1, {{0, 2}, {64, 1}, {33, 1}}},
        {64, 3, 0, 1, {{0, GPU_LONGEST_RUN + 6}, {20, 1}, {5, 3}}},
        {80, 1, 20, 1, {{30, 1}, {11, 40}, {0, 2}}},
        {GPU_LARGEST_HEAD, 2, 0, 1, {{0, 20}, {17, 1}, {3, 13}}},
    };
    check_cases(checker, CASES, COUNT_OF(CASES));
}

/* The tokens need all of the splits, some of them, or only one. */
void check_split_attention(GpuChecker *checker) {
    static const AttentionCase CASES[] = {
        {64, 4, 0, 3, {{127, 2}, {600, 1}, {3, 1}}},
        {128, 4, 200, 11, {{260, 1}, {0, 0}, {140, 1}}},
        {GPU_LARGEST_HEAD, 9, 0, 2, {{0, 0}, {130, 1}, {0, 0}}},
        {10, 2, 0, 11, {{1300, 1}, {0, 0}, {0, 0}}},
        {32, 2, 0, 3, {{500, 34}, {1100, 1}, {0, 2}}},
    };
    check_cases(checker, CASES, COUNT_OF(CASES));
}
