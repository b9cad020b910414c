/* Tests the prefix cache: what is reused and what is evicted, and that a hit changes no bit of the logits. */
#include "common/modelfile/synthetic.h"
#include "engine/cpu/cpu.h"
#include "engine/runner/generation.h"
#include "tests/support/support.h"

enum { VOCAB = 288, CONTEXT = 4 * KV_TILE, SLOTS = 3, REPLY = 4, SYSTEM = 2 * KV_TILE + 20, TURN = 10 };

enum { LONG_CONTEXT = 32 * KV_TILE, WINDOW = 150 };

static Engine engine, uncached;

static void open_model(Engine *opened, const ModelShape *shape, const char *cache, const char *kv_type) {
    GgufOutput output = {.path = scratch(shape->sliding_window ? "gemma.gguf" : "m.gguf"),
                         .type = WEIGHT_F32};
    if (!file_exists(output.path))
        assert_ok(synthetic_write(shape, &output, &err));
    EngineOptions options = {
        .model = output.path, .kv_type = kv_type, .threads = 1, .batch = 100, .cache = cache, .slots = SLOTS};
    assert_ok(engine_open(opened, &options, NULL, &err));
}

static void open_engine(Engine *opened, const char *cache, const char *kv_type) {
    static const ModelShape SHAPE = {
        VOCAB, 32, 32, 2, 2, 2, 32, CONTEXT, 1e-5F, 10000, .tied_embeddings = true};
    open_model(opened, &SHAPE, cache, kv_type);
}

/* The first layer has a window. The second sees every position, and so any mistake of the first. */
static void open_gemma(Engine *opened, const char *cache) {
    static const ModelShape SHAPE = {VOCAB,
                                     32,
                                     32,
                                     2,
                                     1,
                                     1,
                                     32,
                                     LONG_CONTEXT,
                                     1e-5F,
                                     10000,
                                     .tied_embeddings = true,
                                     .architecture = ARCH_GEMMA3,
                                     .sliding_window = WINDOW,
                                     .full_attention = {[1] = true}};
    open_model(opened, &SHAPE, cache, NULL);
}

typedef struct {
    int32_t ids[LONG_CONTEXT];
    GenerationRequest request;
    Generation generation;
} Client;

static void start(Client *client, Engine *on, size_t length, bool uses_cache) {
    client->request = (GenerationRequest){.prompt_ids = {client->ids, length},
                                          .max_tokens = REPLY,
                                          .ignore_eos = true,
                                          .uses_cache = uses_cache,
                                          .sampling = SAMPLING_DEFAULTS};
    /* The penalty changes the logits in place, so they also show whether the history is right. */
    client->request.sampling.repeat_penalty = 1.3;
    generation_init(&client->generation, on, &client->request);
    assert_ok(generation_read_prompt(&client->generation, &err));
}

/* A system prompt, and then `turns` turns that only this conversation has. Every system prompt starts with
 * the same three tokens, as a chat template does. */
static void start_chat(Client *client, int32_t system, int32_t conversation, size_t turns, bool uses_cache) {
    for (size_t i = 0; i < CONTEXT; i++)
        client->ids[i] = i < SYSTEM ? system : 100 + conversation;
    client->ids[0] = client->ids[1] = client->ids[2] = 99;
    start(client, &engine, SYSTEM + turns * TURN, uses_cache);
}

/* Returns the tokens that were not read again. */
static size_t finish(Client *client) {
    while (generation_continues(&client->generation))
        assert_ok(generation_next(&client->generation, &err));
    generation_release(&client->generation);
    return client->generation.cached_tokens;
}

static size_t chat(int32_t system, int32_t conversation, size_t turns, bool uses_cache) {
    Client client;
    start_chat(&client, system, conversation, turns, uses_cache);
    return finish(&client);
}

static size_t blocks_touched(KvPoolKind pool) {
    return ((const CpuBackend *)engine.backend.state)->attention.cache.pools[pool].blocks.first_unused;
}

/* A reply may happen to start with the token that the next turn does, which is then reused too. */
#define assert_reuses(got, expected) assert_in_range(got, expected, (expected) + REPLY - 1)

TEST(conversations_share_a_system_prompt_and_keep_their_own_turns) {
    open_engine(&engine, "on", NULL);
    assert_int_equal(chat(1, 1, 1, true), 0);
    assert_int_equal(chat(1, 2, 1, true), SYSTEM);
    assert_int_equal(chat(1, 3, 1, true), SYSTEM);
    for (size_t turns = 2; turns < 6; turns++)
        for (int32_t conversation = 1; conversation <= SLOTS; conversation++)
            assert_reuses(chat(1, conversation, turns, true), SYSTEM + (turns - 1) * TURN);
    assert_int_equal(chat(1, 1, 5, true), SYSTEM + 5 * TURN - 1);
    /* The system prompt's two whole blocks are held once, and each conversation has one more. */
    assert_int_equal(blocks_touched(KV_POOL_WHOLE), 2 + SLOTS);
    engine_close(&engine);
}

TEST(the_least_recently_used_conversation_is_evicted) {
    open_engine(&engine, "on", NULL);
    chat(1, 1, 1, true);
    assert_int_equal(chat(2, 2, 1, true), 3);
    chat(3, 3, 1, true);
    assert_reuses(chat(1, 1, 2, true), SYSTEM + TURN);
    chat(4, 4, 1, true);
    assert_reuses(chat(1, 1, 3, true), SYSTEM + 2 * TURN);
    assert_reuses(chat(3, 3, 2, true), SYSTEM + TURN);
    assert_int_equal(chat(2, 2, 2, true), 3);
    engine_close(&engine);
}

TEST(requests_without_the_cache_reuse_nothing_and_stay_in_one_sequence) {
    open_engine(&engine, "on", NULL);
    chat(1, 1, 1, true);
    for (int32_t i = 0; i < 2 * SLOTS; i++)
        assert_int_equal(chat(1 + i % 3, 1, 1, false), 0);
    assert_int_equal(blocks_touched(KV_POOL_WHOLE), 2 * 3);
    assert_reuses(chat(1, 1, 2, true), SYSTEM + TURN);
    assert_reuses(chat(3, 1, 2, true), SYSTEM + TURN);
    engine_close(&engine);
}

TEST(requests_that_arrive_together_read_most_of_their_prefix_once) {
    open_engine(&engine, "on", NULL);
    Client first, second;
    start_chat(&first, 1, 1, 1, true);
    start_chat(&second, 1, 2, 1, true);
    while (!first.generation.tokens)
        assert_ok(generations_step((Generation *[]){&first.generation, &second.generation}, 2, &err));
    assert_int_equal(finish(&first), 0);
    /* The second joins the third batch of 100, which is the first to have room. */
    assert_int_equal(finish(&second), 200);
    engine_close(&engine);
}

/* Runs one token of `client` and of its twin without a cache. */
static void compare_next(Client *client, Client *twin) {
    assert_ok(generation_next(&client->generation, &err) && generation_next(&twin->generation, &err));
    assert_memory_equal(engine.logits, uncached.logits, VOCAB * sizeof(float));
}

/* Each prompt is a random part of what some sequence holds, often to the end of a block, and then random
 * tokens. The requests overlap, so prefixes are also copied from sequences that are still growing. */
static void compare_random_requests(const char *kv_type, Rng *rng) {
    static Client clients[SLOTS], twins[SLOTS];
    open_engine(&engine, "on", kv_type);
    open_engine(&uncached, "off", kv_type);
    for (size_t step = 0; step < 120; step++) {
        size_t which = rng_below(rng, SLOTS);
        Client *client = &clients[which], *twin = &twins[which];
        if (client->generation.has_sequence) {
            compare_next(client, twin);
        } else {
            const SequenceState *source = &engine.sequences[rng_below(rng, SLOTS)];
            size_t choices[] = {source->position, source->position / KV_TILE * KV_TILE,
                                rng_below(rng, source->position + 1)};
            size_t kept = choices[rng_below(rng, COUNT_OF(choices))],
                   length = kept + 1 + rng_below(rng, KV_TILE + 50);
            length = MIN(length, CONTEXT - REPLY);
            for (size_t i = 0; i < length; i++)
                client->ids[i] = twin->ids[i] =
                    i < kept ? source->history[i] : (int32_t)rng_below(rng, VOCAB);
            bool uses_cache = rng_below(rng, 8) > 0;
            start(client, &engine, length, uses_cache);
            start(twin, &uncached, length, true);
            compare_next(client, twin);
            assert_true(!uses_cache || client->generation.cached_tokens >= MIN(kept, length - 1));
            assert_int_equal(twin->generation.cached_tokens, 0);
        }
        if (!generation_continues(&client->generation)) {
            finish(client);
            finish(twin);
        }
    }
    for (size_t i = 0; i < SLOTS; i++)
        if (clients[i].generation.has_sequence) {
            finish(&clients[i]);
            finish(&twins[i]);
        }
    engine_close(&engine);
    engine_close(&uncached);
}

TEST(a_hit_gives_the_same_logits_as_a_miss) {
    Rng rng = {1};
    compare_random_requests("f16", &rng);
    compare_random_requests("q8_0", &rng);
    compare_random_requests("f32", &rng);
}

/* A document of `shared` tokens, and then a question that only this request has. Returns the tokens that were
 * not read again. The twin is given no checkpoints, and so keeps every position. */
static size_t ask(size_t shared, int32_t question, size_t length) {
    static Client client, twin;
    for (size_t i = 0; i < length; i++)
        client.ids[i] = twin.ids[i] =
            i < shared ? (int32_t)(i * i % 97) : 100 + question + (int32_t)(i % 7) * 20;
    start(&client, &engine, length, true);
    start(&twin, &uncached, length, false);
    compare_next(&client, &twin);
    finish(&twin);
    return finish(&client);
}

static void open_gemma_twins(void) {
    static BackendKind keeps_all;
    open_gemma(&engine, "on");
    open_gemma(&uncached, "off");
    keeps_all = CPU_BACKEND;
    keeps_all.resumable_prefix = NULL;
    uncached.backend.kind = &keeps_all;
}

TEST(a_layer_with_a_window_lets_old_blocks_go) {
    open_gemma_twins();
    assert_int_equal(ask(0, 1, 4000), 0);
    assert_int_equal(blocks_touched(KV_POOL_WHOLE), 32);
    assert_in_range(blocks_touched(KV_POOL_SLIDING), 1, (WINDOW + SAFE_REWIND) / KV_TILE + 2);
    engine_close(&engine);
    engine_close(&uncached);
}

TEST(a_window_is_kept_near_the_end_and_where_prompts_have_parted) {
    open_gemma_twins();
    assert_int_equal(ask(1000, 1, 2000), 0);
    /* The window has slid past the document's end. */
    assert_int_equal(ask(1000, 2, 2000), 0);
    assert_int_equal(ask(1000, 3, 2000), 1000);
    assert_int_equal(ask(990, 4, 2000), 990);
    assert_int_equal(ask(1500, 5, 1500 + SAFE_REWIND - REPLY), 1000);
    assert_int_equal(ask(1500, 6, 1600), 1500);
    engine_close(&engine);
    engine_close(&uncached);
}

TEST(a_window_gives_the_same_logits_wherever_a_prompt_resumes) {
    open_gemma_twins();
    Rng rng = {2};
    size_t hits = 0;
    for (size_t i = 0; i < 24; i++) {
        size_t shared = KV_TILE / 2 * rng_below(&rng, 20) + rng_below(&rng, 2);
        hits += ask(shared, (int32_t)rng_below(&rng, 3), shared + 1 + rng_below(&rng, 900)) > 0;
    }
    assert_in_range(hits, 12, 23);
    engine_close(&engine);
    engine_close(&uncached);
}

RUN_TESTS(T(a_layer_with_a_window_lets_old_blocks_go),
          T(a_window_is_kept_near_the_end_and_where_prompts_have_parted),
          T(a_window_gives_the_same_logits_wherever_a_prompt_resumes),
          T(conversations_share_a_system_prompt_and_keep_their_own_turns),
          T(the_least_recently_used_conversation_is_evicted),
          T(requests_without_the_cache_reuse_nothing_and_stay_in_one_sequence),
          T(requests_that_arrive_together_read_most_of_their_prefix_once),
          T(a_hit_gives_the_same_logits_as_a_miss))
