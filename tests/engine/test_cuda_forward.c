/* Tests the CUDA back end's batches against the CPU's. Its kernels run on the CPU here, through cuda_on_cpu.
 */
#include "common/modelfile/synthetic.h"
#include "engine/cpu/cpu.h"
#include "engine/cuda/cuda.h"
#include "engine/cuda/state.h"
#include "tests/support/support.h"

/* The second sequence is long enough for attention to be split. */
enum { VOCAB = 384, D_MODEL = 32, LAYERS = 2, SEQUENCES = 3, DEPTH = 140, BATCH = DEPTH + 20 };
#define SMALL VOCAB, D_MODEL, 24, LAYERS, 4, 2, 8, 256, 1e-6F, 10000
static const ModelShape *const SHAPES[] = {
    &(ModelShape){SMALL, .tied_embeddings = true},
    &(ModelShape){SMALL, .architecture = ARCH_QWEN3_MOE, .n_experts = 4, .n_experts_used = 2},
    &(ModelShape){SMALL, .tied_embeddings = true, .architecture = ARCH_GEMMA3, .sliding_window = 20,
                  .full_attention = {[1] = true}},
};

static ModelFile model;
static Backend cpu, cuda;
static BatchItem items[BATCH];
static size_t item_count;
static float expected[BATCH * VOCAB], got[BATCH * VOCAB];

static void open_backends(const ModelShape *shape) {
    setenv(GPU_MODULE_VARIABLE, CUDA_ON_CPU, 1);
    setenv("TOKPACE_CACHE", scratch("cache"), 1);
    GgufOutput output = {.path = scratch(ARCHITECTURES[shape->architecture].hf), .type = WEIGHT_F16};
    assert_ok(file_exists(output.path) || synthetic_write(shape, &output, &err));
    assert_ok(model_file_open(&model, output.path, &err));
    BackendConfig config = {{0, LAYERS}, BATCH, SEQUENCES, BATCH, .threads = 1};
    assert_ok(backend_open(&cpu, &CPU_BACKEND, &model, &config, &err));
    assert_ok(backend_open(&cuda, &CUDA_BACKEND, &model, &config, &err));
}

static void close_backends(void) {
    backend_close(&cpu);
    backend_close(&cuda);
    model_file_release(&model);
}

/* Adds the positions from `first` up to `end` to the next batch. Those from `first_wanted` on want logits. */
static void add_tokens(uint32_t sequence, uint32_t first, uint32_t end, uint32_t first_wanted) {
    for (uint32_t position = first; position < end; position++)
        items[item_count++] = (BatchItem){(int32_t)(VOCAB - 1 - (position * 37 + sequence * 11) % 101),
                                          position, sequence, position >= first_wanted};
}

static void run(Backend *backend, size_t first, size_t count, float *out, bool embeds) {
    Batch batch = {items + first, count, {0, LAYERS}, NULL, embeds ? NULL : out, embeds ? out : NULL};
    assert_ok(backend_forward(backend, &batch, &err));
}

/* Runs the batch on both back ends, and compares each row of their outputs. */
static void assert_batch_like_the_cpu(bool embeds) {
    size_t width = embeds ? D_MODEL : VOCAB, row = 0;
    run(&cpu, 0, item_count, expected, embeds);
    run(&cuda, 0, item_count, got, embeds);
    for (size_t item = 0; item < item_count; item++) {
        double errors = 0, squares = 0;
        if (!items[item].wants_logits)
            continue;
        for (size_t i = row++ * width; i < row * width; i++) {
            errors += pow(got[i] - expected[i], 2);
            squares += pow(expected[i], 2);
        }
        assert_near(sqrt(errors / squares), 0, 0.004);
    }
}

static void read_prompts(uint32_t first_wanted) {
    item_count = 0;
    add_tokens(0, 0, 5, 4);
    add_tokens(1, 0, DEPTH, first_wanted);
    assert_batch_like_the_cpu(false);
    item_count = 0;
}

TEST(a_batch_may_mix_prompts_and_decoding_and_want_many_logits) {
    for (size_t i = 0; i < COUNT_OF(SHAPES); i++) {
        open_backends(SHAPES[i]);
        read_prompts(DEPTH - LOGIT_ROWS - 3);
        add_tokens(1, DEPTH, DEPTH + 1, 0);
        add_tokens(2, 0, GPU_FEW_TOKENS, GPU_FEW_TOKENS - 1);
        add_tokens(0, 5, 6, 0);
        assert_batch_like_the_cpu(false);
        close_backends();
    }
}

/* This is what leaves greedy output unchanged by speculation, and by other requests' decoding. */
TEST(a_few_tokens_get_the_same_bits_together_as_alone) {
    for (size_t i = 0; i < COUNT_OF(SHAPES); i++) {
        open_backends(SHAPES[i]);
        read_prompts(DEPTH);
        add_tokens(0, 5, 6, 0);
        add_tokens(1, DEPTH, DEPTH + 8, 0);
        add_tokens(2, 0, 2, 0);
        assert_batch_like_the_cpu(false);
        for (size_t item = 0; item < item_count; item++)
            run(&cuda, item, 1, expected + item * VOCAB, false);
        assert_memory_equal(got, expected, item_count * VOCAB * sizeof *got);
        close_backends();
    }
}

TEST(embeddings_are_those_of_the_cpu) {
    open_backends(SHAPES[2]);
    for (uint32_t length = 3; length < 100; length += 70)
        for (uint32_t first_wanted = 0; first_wanted < length; first_wanted += length - 1) {
            item_count = 0;
            add_tokens(0, 0, length, first_wanted);
            assert_batch_like_the_cpu(true);
        }
    close_backends();
}

RUN_TESTS(T(a_batch_may_mix_prompts_and_decoding_and_want_many_logits),
          T(a_few_tokens_get_the_same_bits_together_as_alone), T(embeddings_are_those_of_the_cpu))
