/* Tests the CPU's forward pass. However the same tokens are batched, threaded or split over back ends, the
 * logits must have the same bits. */
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/modelfile/synthetic.h"
#include "engine/cpu/cpu.h"
#include "engine/rpc/client.h"
#include "engine/rpc/worker.h"
#include "tests/support/support.h"

enum { TOKENS = KV_TILE + 9, VOCAB = 4096, D_MODEL = 256, LAYERS = 4 };
static const LayerRange ALL = {0, LAYERS};
static ModelFile model;
static const char *kv_type;
static BatchItem items[2 * TOKENS];
static float expected[TOKENS][VOCAB], got[TOKENS][VOCAB], hidden_states[TOKENS][D_MODEL];

static Backend open_backend(LayerRange layers, size_t threads, const char *isa) {
    Backend backend;
    assert_ok(backend_open(
        &backend, &CPU_BACKEND, &model,
        &(BackendConfig){layers, 150, 2, COUNT_OF(items), threads, isa, .kv_type = kv_type}, &err));
    return backend;
}

static void forward(Backend *backend, const BatchItem *first, size_t count, float *logits) {
    assert_ok(backend_forward(
        backend, &(Batch){first, count, backend->config.layers, hidden_states[0], logits, NULL}, &err));
}

/* Fills `expected` with the logits from running one token at a time, on one thread. */
static void prepare_file(const char *path) {
    model_file_release(&model);
    assert_ok(model_file_open(&model, path, &err));
    Backend backend = open_backend(ALL, 1, NULL);
    for (uint32_t i = 0; i < TOKENS; i++) {
        items[i] = (BatchItem){(int32_t)(300 + i * 23), i, 0, true};
        forward(&backend, &items[i], 1, expected[i]);
    }
    backend_close(&backend);
    memset(got, 0, sizeof got);
}

static void prepare(const char *type) {
    prepare_file(tiny_model(type));
}

TEST(a_batch_on_many_threads_equals_single_tokens_on_one) {
    for (WeightType type = 0; type < WEIGHT_FIRST_READ_ONLY; type++) {
        kv_type = (const char *[]){"f32", "f16", "q8_0"}[type % 3];
        prepare(WEIGHT_TYPES[type].name);
        Backend backend = open_backend(ALL, 3, NULL);
        forward(&backend, items, 30, got[0]);
        forward(&backend, items + 30, TOKENS - 30, got[30]);
        assert_memory_equal(got, expected, sizeof got);
        assert_memory_not_equal(got[0], got[1], sizeof got[0]);
        backend_close(&backend);
    }
}

TEST(experts_and_mixed_windows_give_the_same_bits_in_any_batch_and_split) {
    static const char *const NAMES[] = {"tiny-moe", "tiny-gemma"};
    kv_type = "f16";
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        GgufOutput output = {.path = scratch(NAMES[i]), .type = WEIGHT_Q8_0};
        assert_ok(synthetic_write(synthetic_shape(NAMES[i], &err), &output, &err));
        prepare_file(output.path);
        Backend first = open_backend((LayerRange){0, 1}, 3, NULL),
                rest = open_backend((LayerRange){1, LAYERS}, 2, NULL);
        for (size_t done = 0, count = 2; done < TOKENS;
             done += count, count = MIN(4 * count, TOKENS - done)) {
            forward(&first, items + done, count, NULL);
            forward(&rest, items + done, count, got[done]);
        }
        assert_memory_equal(got, expected, sizeof got);
        backend_close(&first);
        backend_close(&rest);
    }
}

TEST(an_embedding_is_the_input_of_the_output_matrix) {
    prepare("f32");
    Backend backend = open_backend(ALL, 2, NULL);
    items[0].wants_logits = false;
    assert_ok(backend_forward(&backend, &(Batch){items, 3, ALL, .embeddings = hidden_states[0]}, &err));
    const Tensor *output = model_file_tensor(&model, TENSOR_EMBEDDING, 0);
    for (size_t id = 0; id < VOCAB; id++) {
        float row[D_MODEL];
        memcpy(row, tensor_row(output, id), sizeof row);
        for (size_t token = 0; token < 2; token++) {
            double logit = 0;
            for (size_t i = 0; i < D_MODEL; i++)
                logit += row[i] * hidden_states[token][i];
            assert_near(logit, expected[token + 1][id], 1e-4);
        }
    }
    backend_close(&backend);
}

static void *answer_one_batch(void *context) {
    Backend backend = open_backend(ALL, 1, NULL);
    RpcWorker worker;
    Error failure;
    Wire wire = {.fd = *(int *)context, .timeout_s = 60};
    if (rpc_worker_open(&worker, &backend, &model, &failure) &&
        rpc_worker_admit(&worker, &wire, NULL, &failure))
        rpc_worker_answer(&worker, &wire, &failure);
    close(wire.fd);
    rpc_worker_close(&worker);
    backend_close(&backend);
    return NULL;
}

TEST(an_rpc_worker_gives_the_same_embeddings) {
    kv_type = "f16";
    prepare("q8_0");
    Backend backend = open_backend(ALL, 1, NULL);
    items[1].wants_logits = false;
    assert_ok(backend_forward(&backend, &(Batch){items, 3, ALL, .embeddings = expected[0]}, &err));
    int ends[2];
    pthread_t worker = {0};
    RpcClient client;
    assert_true(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 &&
                pthread_create(&worker, NULL, answer_one_batch, &ends[1]) == 0);
    assert_ok(rpc_client_open(&client, "a pair", ends[0], 60, &model, &backend.config, &err) &&
              rpc_client_forward(&client, &(Batch){items, 3, ALL, .embeddings = got[0]}, &err));
    assert_memory_equal(got, expected, 2 * sizeof hidden_states[0]);
    pthread_join(worker, NULL);
    rpc_client_close(&client);
    backend_close(&backend);
}

TEST(layers_can_be_split_between_back_ends) {
    prepare("q8_0");
    const LayerRange parts[] = {{0, 1}, {1, 3}, {3, LAYERS}};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        Backend backend = open_backend(parts[i], 2, NULL);
        forward(&backend, items, TOKENS, got[0]);
        backend_close(&backend);
    }
    assert_memory_equal(got, expected, sizeof got);
}

TEST(sequences_in_one_batch_do_not_see_each_other_or_stale_positions) {
    prepare("q8_0");
    BatchItem mixed[2 * TOKENS];
    for (uint32_t i = 0; i < TOKENS; i++) {
        mixed[2 * i] = (BatchItem){999, i, 0, false};
        mixed[2 * i + 1] = (BatchItem){items[i].token, i, 1, true};
    }
    Backend backend = open_backend(ALL, 2, NULL);
    forward(&backend, mixed, COUNT_OF(mixed), got[0]);
    assert_memory_equal(got, expected, sizeof got);
    forward(&backend, items, 3, got[0]);
    assert_memory_equal(got, expected, sizeof got);
    backend_close(&backend);
}

TEST(the_vector_path_agrees_with_portable_c) {
    kv_type = "f32";
    prepare("f32");
    Backend backend = open_backend(ALL, 2, "portable");
    forward(&backend, items, TOKENS, got[0]);
    for (size_t i = 0; i < TOKENS; i++)
        for (size_t id = 0; id < VOCAB; id++)
            assert_near(got[i][id], expected[i][id], 1e-3);
    backend_close(&backend);
}

TEST(a_batch_outside_the_configuration_is_refused) {
    prepare("q8_0");
    Backend backend = open_backend((LayerRange){0, 2}, 1, NULL);
    const BatchItem wrong[] = {{VOCAB, 0, 0, false}, {1, 150, 0, false}, {1, 0, 2, false}};
    const char *causes[] = {"not in the vocabulary", "past the context", "sequence 2"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_refused(
            backend_forward(&backend, &(Batch){&wrong[i], 1, {0, 2}, hidden_states[0], NULL, NULL}, &err),
            causes[i]);
    assert_refused(backend_forward(&backend, &(Batch){items, 1, ALL, NULL, got[0], NULL}, &err),
                   "does not hold");
    backend_close(&backend);
}

RUN_TESTS(T(a_batch_on_many_threads_equals_single_tokens_on_one),
          T(experts_and_mixed_windows_give_the_same_bits_in_any_batch_and_split),
          T(an_embedding_is_the_input_of_the_output_matrix), T(an_rpc_worker_gives_the_same_embeddings),
          T(layers_can_be_split_between_back_ends),
          T(sequences_in_one_batch_do_not_see_each_other_or_stale_positions),
          T(the_vector_path_agrees_with_portable_c), T(a_batch_outside_the_configuration_is_refused))
