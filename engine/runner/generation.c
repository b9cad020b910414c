/* Sets a generation up, and reports on it. batching.c and next_token.c do the generating. */
#include "engine/runner/generation.h"

#include <string.h>

#include "common/os/clock.h"
#include "common/util/alloc.h"
#include "engine/runner/prefix_cache.h"

/* The text buffers are grown to this size at the start. It holds any real token's text, so decoding allocates
 * nothing. */
static const char RESERVE[1024];
/* This is a generous bound: prose has about four bytes for each token. */
enum { BYTES_PER_TOKEN = 32, SPARE_BYTES = 1 << 16 };

size_t generation_longest_text(const Engine *engine) {
    return SPARE_BYTES + BYTES_PER_TOKEN * engine->backend.config.context;
}

static int32_t single_token(Engine *engine, const char *text) {
    Tokens tokens = {0};
    if (text)
        tokenizer_encode(&engine->tokenizer, text, strcspn(text, "\n"), ENCODE_CONTROL, &tokens);
    int32_t token = tokens.count == 1 ? *tokens.ids : NO_TOKEN;
    free(tokens.ids);
    return token;
}

void generation_init(Generation *generation, Engine *engine, const GenerationRequest *request) {
    *generation = (Generation){.engine = engine, .request = request, .max_tokens = request->max_tokens};
    const Vocab *vocab = &engine->file.vocab;
    int32_t marker = single_token(engine, request->marker);
    generation->special =
        (SpecialTokens){{vocab->eos, vocab->eot, single_token(engine, request->end_of_turn)},
                        marker != NO_TOKEN && vocab->types[marker] == TOKEN_CONTROL ? marker : NO_TOKEN,
                        request->marker_text};
    drafter_start(&generation->drafter);
    buf_add(&generation->text, RESERVE, sizeof RESERVE);
    buf_add(&generation->partial_utf8, RESERVE, sizeof RESERVE);
    buf_clear(&generation->partial_utf8);
}

/* Tokenises `text`, and keeps the first `limit` tokens if `limit` is not 0. An overlong text is accepted if
 * its beginning alone has more than `limit` tokens. */
static bool encode(const Generation *generation, const char *text, size_t limit, Tokens *tokens, Error *err) {
    Engine *engine = generation->engine;
    unsigned flags = ENCODE_CONTROL | (generation->depth ? 0U : ENCODE_BOS);
    size_t length = strlen(text), longest = generation_longest_text(engine);
    if (length <= longest || limit)
        tokenizer_encode(&engine->tokenizer, text, MIN(length, longest), flags, tokens);
    if (length > longest && tokens->count <= limit)
        return FAIL(err, "the request is far past the context of %zu tokens: it has a text of %zu bytes",
                    engine->backend.config.context, length);
    if (limit)
        tokens->count = MIN(tokens->count, limit);
    return true;
}

/* The last generated token is never fed back, so it needs no position in the context. */
static bool check_fits(const Generation *generation, size_t prompt, Error *err) {
    size_t n_ctx = generation->engine->backend.config.context, tokens = MAX(generation->max_tokens, 1);
    if (generation->depth + prompt + tokens <= n_ctx + 1)
        return true;
    error_set(err,
              "the request is past the context of %zu tokens: it has a prompt of %zu and %zu to generate",
              n_ctx, prompt, tokens);
    if (generation->depth)
        error_append(err, ", at a depth of %zu", generation->depth);
    return false;
}

bool generation_claim(Generation *generation, Tokens tokens, bool needs_logits, size_t *cached, Error *err) {
    const GenerationRequest *request = generation->request;
    PrefixLookup lookup = {tokens, request->uses_cache, needs_logits};
    if (!prefix_cache_claim(generation->engine, &lookup, &generation->sequence, err))
        return false;
    generation->has_sequence = true;
    SequenceState *sequence = &generation->engine->sequences[generation->sequence];
    sampler_start(&sequence->sampler, &request->sampling, request->seed);
    *cached = sequence->position;
    return true;
}

bool generation_fill_context(Generation *generation, Error *err) {
    const GenerationRequest *request = generation->request;
    Tokens context = {0};
    bool ok = encode(generation, request->context, request->context_tokens, &context, err);
    generation->depth = context.count;
    size_t cached = 0;
    ok = ok && check_fits(generation, MAX(request->prompt_tokens, 1), err) &&
         generation_claim(generation, context, false, &cached, err);
    if (ok && cached < context.count)
        ok = engine_feed(generation->engine, generation->sequence, context.ids + cached,
                         context.count - cached, 0, NULL, err);
    free(context.ids);
    return ok;
}

void generation_add_time(Generation *generation, GenerationPhase phase, int64_t *since_ns) {
    int64_t now_ns = clock_now_ns();
    generation->phases_ns[phase] += now_ns - *since_ns;
    *since_ns = now_ns;
}

static bool start_constraint(Generation *generation, Error *err) {
    Engine *engine = generation->engine;
    if (!engine->token_table.count)
        token_table_init(&engine->token_table, &engine->tokenizer);
    return constraint_init(&generation->constraint, generation->request->grammar, &engine->token_table,
                           generation->special, err);
}

bool generation_read_prompt(Generation *generation, Error *err) {
    const GenerationRequest *request = generation->request;
    const Engine *engine = generation->engine;
    Tokens *prompt = &generation->prompt;
    int64_t since_ns = clock_now_ns();
    for (size_t i = 0; i < request->prompt_ids.count; i++)
        tokens_add(prompt, request->prompt_ids.ids[i]);
    if (!prompt->count && !encode(generation, request->prompt, request->prompt_tokens, prompt, err))
        return false;
    if (!prompt->count)
        tokens_add(prompt, engine->file.vocab.bos);
    generation_add_time(generation, PHASE_TOKENISE, &since_ns);
    if (!prompt->count)
        return FAIL(err, "the prompt has no tokens");
    if (!check_fits(generation, prompt->count, err))
        return false;
    if (!generation->max_tokens)
        generation->max_tokens = engine->backend.config.context + 1 - generation->depth - prompt->count;
    if (request->pooling)
        generation->pooled = xcalloc(engine->file.shape.d_model, sizeof *generation->pooled);
    return !request->grammar || start_constraint(generation, err);
}

bool generation_continues(const Generation *generation) {
    return !generation->ended && !generation->failure && generation->tokens < generation->max_tokens;
}

bool generation_speculates(const Generation *generation) {
    Speculation setting = generation->engine->speculation;
    return setting != SPECULATION_OFF && !generation->request->never_speculates &&
           (setting == SPECULATION_ON || generation->request->speculates);
}

void generation_add_costs(const Generation *generation, cJSON *object) {
    static const char *const NAMES[PHASE_COUNT] = {"tokenise", "prompt", "decode", "sample"};
    cJSON *phases = cJSON_AddObjectToObject(object, "phases_ns");
    for (GenerationPhase phase = 0; phase < PHASE_COUNT; phase++)
        cJSON_AddNumberToObject(phases, NAMES[phase], (double)generation->phases_ns[phase]);
    if (!generation->traffic.round_trips)
        return;
    cJSON *counters = cJSON_AddObjectToObject(object, "counters");
    json_add_size(counters, "rpc_round_trips", generation->traffic.round_trips);
    json_add_size(counters, "rpc_bytes", generation->traffic.bytes);
    cJSON_AddNumberToObject(counters, "rpc_transit_ns", (double)generation->traffic.transit_ns);
}

void generation_describe(const Generation *generation, cJSON *object) {
    json_add_size(object, "prompt_tokens", generation->prompt.count);
    json_add_size(object, "tokens", generation->tokens);
    if (generation->request->uses_cache)
        json_add_size(object, "cached_tokens", generation->cached_tokens);
    if (generation_speculates(generation)) {
        json_add_size(object, "drafted_tokens", generation->drafted_tokens);
        json_add_size(object, "accepted_tokens", generation->accepted_tokens);
    }
    generation_add_costs(generation, object);
}

void generation_stop(Generation *generation) {
    if (generation->has_sequence)
        prefix_cache_unclaim(generation->engine, generation->sequence);
    generation->has_sequence = false;
}

void generation_release(Generation *generation) {
    generation_stop(generation);
    constraint_release(&generation->constraint);
    free(generation->pooled);
    free(generation->prompt.ids);
    buf_release(&generation->text);
    buf_release(&generation->partial_utf8);
}
