/* The checks that the engine's fuzzers run on any model or tokenizer that loads. */
#include "tests/fuzz/model.h"

#include <string.h>

#include "common/modelfile/synthetic.h"
#include "common/util/alloc.h"
#include "common/util/rng.h"
#include "common/util/utf8.h"
#include "engine/runner/generation.h"
#include "engine/serve/chat.h"
#include "tests/fuzz/fuzz.h"

static const Progress *const SILENT = NULL;

/* Whether decoding must give the text back exactly. That holds for byte-level BPE if every byte has a token,
 * all the tokens are normal ones, and no token absorbs white space. */
static bool loses_nothing(const Tokenizer *tokenizer, const char *text, size_t length, const Tokens *tokens) {
    const Vocab *vocab = tokenizer->vocab;
    bool whole = vocab->pre_tokenizer && !vocab->rstrip_tokens.count;
    for (size_t i = 0; whole && i < length; i++)
        whole = tokenizer->byte_tokens[(uint8_t)text[i]] != NO_TOKEN;
    for (size_t i = 0; whole && i < tokens->count; i++)
        whole = vocab->types[tokens->ids[i]] == TOKEN_NORMAL;
    return whole;
}

void fuzz_tokenizer(Tokenizer *tokenizer, const char *text, size_t length) {
    for (unsigned flags = 0; flags <= (ENCODE_BOS | ENCODE_CONTROL); flags += ENCODE_BOS | ENCODE_CONTROL) {
        Tokens tokens = {0};
        Buf decoded = {0};
        tokenizer_encode(tokenizer, text, length, flags, &tokens);
        /* SentencePiece spells a space in three bytes, and may add one space before each part of the text. */
        REQUIRE(tokens.count <= 6 * length + 1);
        for (size_t i = 0; i < tokens.count; i++) {
            REQUIRE(tokens.ids[i] >= 0 && (size_t)tokens.ids[i] < tokenizer->vocab->tokens.count);
            tokenizer_decode(tokenizer, tokens.ids[i], &decoded);
        }
        if (!flags && loses_nothing(tokenizer, text, length, &tokens))
            REQUIRE(decoded.length == length && memcmp(buf_text(&decoded), text, length) == 0);
        buf_release(&decoded);
        free(tokens.ids);
    }
    cJSON *messages = cJSON_Parse("[{\"role\":\"user\",\"content\":\"a\"}]");
    Buf chat = {0};
    Error err;
    REQUIRE(!chat_render(tokenizer->vocab, messages, NULL, &chat, &err) || strchr(buf_text(&chat), 'a'));
    buf_release(&chat);
    cJSON_Delete(messages);
}

static void check_extents(const ModelFile *model) {
    for (const Tensor *tensor = model->tensors; tensor < model->tensors + model->tensor_count; tensor++) {
        uintptr_t first = (uintptr_t)tensor->data,
                  end = first + tensor->rows * weight_row_bytes(tensor->type, tensor->columns);
        bool inside = model->rope_factors && tensor->role >= TENSOR_ROPE_FACTORS &&
                      tensor->role < TENSOR_ATTENTION_NORM;
        for (const MappedFile *file = model->mappings; file < model->mappings + model->mapping_count; file++)
            inside |= first >= (uintptr_t)file->data && end <= (uintptr_t)file->data + file->size;
        REQUIRE(inside && model_file_tensor(model, tensor->role, tensor->layer) + tensor->expert == tensor);
    }
}

static void generate(Engine *engine, bool greedy) {
    int32_t ids[] = {0, (int32_t)engine->file.shape.n_vocab - 1, 0};
    size_t context = engine->backend.config.context;
    GenerationRequest request = {.prompt_ids = {ids, MIN(COUNT_OF(ids), context)},
                                 .max_tokens = context > COUNT_OF(ids) ? 2 : 1,
                                 .sampling = SAMPLING_DEFAULTS};
    request.sampling.temperature = !greedy;
    request.sampling.top_p = 0.9;
    Generation generation;
    Error err;
    generation_init(&generation, engine, &request);
    REQUIRE(generation_read_prompt(&generation, &err));
    while (generation_continues(&generation)) {
        REQUIRE(generation_next(&generation, &err));
        REQUIRE(generation.token >= 0 && (size_t)generation.token < engine->file.shape.n_vocab);
        REQUIRE(utf8_valid_length(buf_text(&generation.text), generation.text.length) ==
                generation.text.length);
    }
    generation_release(&generation);
}

void fuzz_run_model(const char *path, size_t variant) {
    static const char *const CACHES[] = {"f16", "f32", "f16", "q8_0"};
    EngineOptions options = {.model = path,
                             .threads = 1,
                             .batch = 2,
                             .isa = variant % 3 ? NULL : "portable",
                             .kv_type = CACHES[variant % COUNT_OF(CACHES)]};
    Engine engine;
    Error err = {0};
    if (engine_open(&engine, &options, SILENT, &err)) {
        check_extents(&engine.file);
        fuzz_tokenizer(&engine.tokenizer, "ab a<s>", 7);
        generate(&engine, variant % 5 < 2);
    } else {
        REQUIRE(*err.message);
    }
    engine_close(&engine);
}

Engine *fuzz_engine(void) {
    static const ModelShape SHAPE = {288, 16, 16, 3, 2, 1, 8, 24, 1e-5F, 10000, .tied_embeddings = true};
    static Engine engine;
    if (!engine.sequences) {
        Error err;
        GgufOutput output = {.path = fuzz_file("sound.gguf", NULL, 0), .type = WEIGHT_F32};
        REQUIRE(synthetic_write(&SHAPE, &output, &err));
        REQUIRE(engine_open(
            &engine,
            &(EngineOptions){.model = output.path, .threads = 1, .batch = 4, .cache = "on", .slots = 2},
            SILENT, &err));
    }
    return &engine;
}

const char *fuzz_file_with_weights(const char *name, const void *data, size_t size, size_t extra) {
    static Buf weights;
    for (Rng rng = {weights.length}; weights.length < extra;)
        buf_putc(&weights, (char)(rng_next(&rng) & 0xBD));
    Buf file = {0};
    buf_add(&file, data, size);
    buf_add(&file, weights.data, extra);
    const char *path = fuzz_file(name, (const uint8_t *)file.data, file.length);
    buf_release(&file);
    return path;
}

void fuzz_next_file(const char *name, const uint8_t **data, size_t *size) {
    size_t length = strnlen((const char *)*data, *size), taken = MIN(length + 1, *size);
    const char *path = fuzz_file(name, *data, length);
    if (!length)
        remove(path);
    *data += taken;
    *size -= taken;
}
