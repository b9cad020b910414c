#include "engine/runner/generation.h"

#include <string.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/utf8.h"

/* Room for any real token's text, so that decoding allocates nothing. */
static const char ROOM[1024];

static void encode(Engine *engine, const char *text, size_t limit, Tokens *tokens) {
    unsigned flags = ENCODE_CONTROL | (engine->position ? 0U : ENCODE_BOS);
    tokenizer_encode(&engine->tokenizer, text, strlen(text), flags, tokens);
    if (limit)
        tokens->count = MIN(tokens->count, limit);
}

/* The last token is never fed back, so it needs no position. */
static bool check_fits(const Generation *generation, size_t depth, size_t prompt, Error *err) {
    size_t room = generation->engine->backend.config.context, tokens = generation->request->max_tokens;
    if (depth + prompt + tokens <= room + 1)
        return true;
    error_set(err,
              "the request is past the context of %zu tokens: it has a prompt of %zu and %zu to generate",
              room, prompt, tokens);
    if (depth)
        error_append(err, ", at a depth of %zu", depth);
    return false;
}

bool generation_begin(Generation *generation, Engine *engine, const GenerationRequest *request, Error *err) {
    *generation = (Generation){.engine = engine, .request = request};
    buf_add(&generation->text, ROOM, sizeof ROOM);
    buf_add(&generation->unfinished, ROOM, sizeof ROOM);
    buf_clear(&generation->unfinished);
    engine->position = 0;
    sampler_start(&engine->sampler, &request->sampling, request->seed);
    if (!request->context)
        return true;
    Tokens context = {0};
    encode(engine, request->context, request->context_tokens, &context);
    bool ok = check_fits(generation, context.count, MAX(request->prompt_tokens, 1), err) &&
              engine_feed(engine, context.ids, context.count, 0, NULL, err);
    free(context.ids);
    return ok;
}

bool generation_continues(const Generation *generation) {
    return !generation->ended && generation->tokens < generation->request->max_tokens;
}

static void charge(Generation *generation, Phase phase, int64_t *since_ns) {
    int64_t now_ns = clock_now_ns();
    generation->phases_ns[phase] += now_ns - *since_ns;
    *since_ns = now_ns;
}

static bool read_prompt(Generation *generation, int64_t *since_ns, Error *err) {
    Engine *engine = generation->engine;
    Tokens *prompt = &generation->prompt;
    encode(engine, generation->request->prompt, generation->request->prompt_tokens, prompt);
    if (!prompt->count)
        tokens_add(prompt, engine->file.vocab.bos);
    charge(generation, PHASE_TOKENISE, since_ns);
    return (prompt->count || FAIL(err, "the prompt has no tokens")) &&
           check_fits(generation, engine->position, prompt->count, err) &&
           engine_feed(engine, prompt->ids, prompt->count, 1, engine->logits, err);
}

bool generation_next(Generation *generation, Error *err) {
    Engine *engine = generation->engine;
    int64_t since_ns = clock_now_ns();
    if (!(generation->tokens ? engine_feed(engine, &generation->token, 1, 1, engine->logits, err)
                             : read_prompt(generation, &since_ns, err)))
        return false;
    charge(generation, generation->tokens ? PHASE_DECODE : PHASE_PROMPT, &since_ns);
    int32_t token = sampler_pick(&engine->sampler, engine->logits, engine->history, engine->position);
    charge(generation, PHASE_SAMPLE, &since_ns);

    const Vocab *vocab = &engine->file.vocab;
    generation->token = token;
    generation->tokens++;
    generation->ended = !generation->request->ignore_eos && (token == vocab->eos || token == vocab->eot);
    Buf *bytes = &generation->unfinished;
    tokenizer_decode(&engine->tokenizer, token, bytes);
    buf_clear(&generation->text);
    buf_drop(bytes,
             utf8_add_valid(&generation->text, bytes->data, bytes->length, generation_continues(generation)));
    charge(generation, PHASE_TOKENISE, &since_ns);
    return true;
}

void generation_describe(const Generation *generation, cJSON *object) {
    static const char *const NAMES[PHASE_COUNT] = {"tokenise", "prompt", "decode", "sample"};
    json_add_size(object, "prompt_tokens", generation->prompt.count);
    json_add_size(object, "tokens", generation->tokens);
    cJSON *phases = cJSON_AddObjectToObject(object, "phases_ns");
    for (Phase phase = 0; phase < PHASE_COUNT; phase++)
        cJSON_AddNumberToObject(phases, NAMES[phase], (double)generation->phases_ns[phase]);
}

void generation_release(Generation *generation) {
    free(generation->prompt.ids);
    buf_release(&generation->text);
    buf_release(&generation->unfinished);
}
