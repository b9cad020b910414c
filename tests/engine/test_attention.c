/* Tests the CPU's attention over several segments of the cache, against a plain softmax in double precision.
 */
#include <math.h>

#include "common/util/rng.h"
#include "engine/cpu/attention.h"
#include "tests/support/support.h"

enum { LENGTH = 1100, HEADS = 6, KV_HEADS = 2, DIM = 80, FIRST = 1000, TOKENS = LENGTH - FIRST, THREADS = 3 };
static float keys[LENGTH][KV_HEADS][DIM], values[LENGTH][KV_HEADS][DIM];
static float queries[TOKENS][HEADS][DIM], together[TOKENS][HEADS][DIM], alone[TOKENS][HEADS][DIM];
static BatchItem items[LENGTH];

static void fill(void *memory, size_t bytes, Rng *rng) {
    for (size_t i = 0; i < bytes / sizeof(float); i++)
        ((float *)memory)[i] = (float)(4 * rng_unit(rng) - 2);
}

static void expect_softmax(const ModelShape *shape, size_t token, size_t head) {
    size_t position = FIRST + token, kv_head = head / (HEADS / KV_HEADS);
    double total = 0, sums[DIM] = {0};
    for (size_t at = shape->sliding_window ? position + 1 - shape->sliding_window : 0; at <= position; at++) {
        double score = 0;
        for (size_t i = 0; i < DIM; i++)
            score += (double)queries[token][head][i] * keys[at][kv_head][i];
        double weight = exp(score * shape->attention_scale);
        total += weight;
        for (size_t i = 0; i < DIM; i++)
            sums[i] += weight * values[at][kv_head][i];
    }
    for (size_t i = 0; i < DIM; i++)
        assert_near(together[token][head][i], sums[i] / total, 2e-5);
}

static void check_window(size_t window) {
    ModelShape shape = {.n_layers = 1,
                        .n_heads = HEADS,
                        .n_kv_heads = KV_HEADS,
                        .head_dim = DIM,
                        .attention_scale = 0.2F,
                        .sliding_window = window};
    BackendConfig config = {{0, 1}, LENGTH, 1, TOKENS, THREADS, .kv_type = "f32"};
    Isa isa;
    Attention attention;
    assert_ok(isa_choose(NULL, &isa, &err) && attention_init(&attention, &shape, &config, &err));
    ComputeContext compute = {kernels_for(isa), pool_new(THREADS, &err), (uint8_t *)alone, 0};
    kv_cache_prepare(&attention.cache, &(Batch){items, LENGTH});
    for (size_t i = 0; i < LENGTH; i++)
        kv_cache_store(&attention.cache, &compute.kernels, 0, &items[i], (float *)keys[i],
                       (float *)values[i]);

    attention_run(&attention, &compute, 0, &(Batch){items + FIRST, TOKENS}, (float *)queries,
                  (float *)together);
    for (size_t token = 0; token < TOKENS; token += 11)
        for (size_t head = 0; head < HEADS; head++)
            expect_softmax(&shape, token, head);
    for (size_t size = 1; size <= 5; size += 4) {
        for (size_t token = 0; token < TOKENS; token += size)
            attention_run(&attention, &compute, 0, &(Batch){items + FIRST + token, size},
                          (float *)queries[token], (float *)alone[token]);
        assert_memory_equal(alone, together, sizeof alone);
    }
    pool_free(compute.pool);
    attention_release(&attention);
}

TEST(threads_that_share_a_deep_cache_get_the_bits_of_a_prompt) {
    Rng rng = rng_stream(1, 0);
    fill(keys, sizeof keys, &rng);
    fill(values, sizeof values, &rng);
    fill(queries, sizeof queries, &rng);
    for (uint32_t i = 0; i < LENGTH; i++)
        items[i] = (BatchItem){0, i, 0, true};
    /* These windows start on either side of a segment's edge, for different tokens of one block. */
    const size_t windows[] = {0, 530, 3};
    for (size_t i = 0; i < COUNT_OF(windows); i++)
        check_window(windows[i]);
}

RUN_TESTS(T(threads_that_share_a_deep_cache_get_the_bits_of_a_prompt))
