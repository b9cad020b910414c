/* Tokenises requests, batches their tokens together, samples, and turns the sampled tokens into text. */
#include "engine/runner/generation.h"

#include <string.h>

#include "common/os/clock.h"
#include "common/util/alloc.h"
#include "common/util/utf8.h"
#include "engine/runner/prefix_cache.h"

/* The text buffers are grown to this size at the start. It holds any real token's text, so decoding allocates
 * nothing. */
static const char RESERVE[1024];
/* This is a generous bound: prose has about four bytes for each token. */
enum { BYTES_PER_TOKEN = 32, SPARE_BYTES = 1 << 16 };

size_t generation_longest_text(const Engine *engine) {
    return SPARE_BYTES + BYTES_PER_TOKEN * engine->backend.config.context;
}

void generation_init(Generation *generation, Engine *engine, const GenerationRequest *request) {
    *generation = (Generation){.engine = engine, .request = request, .max_tokens = request->max_tokens};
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

/* Claims a sequence for a context or a prompt. `*cached` gets the number of tokens that it holds already. */
static bool claim_sequence(Generation *generation, Tokens tokens, bool needs_logits, size_t *cached,
                           Error *err) {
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
         claim_sequence(generation, context, false, &cached, err);
    if (ok && cached < context.count)
        ok = engine_feed(generation->engine, generation->sequence, context.ids + cached,
                         context.count - cached, 0, NULL, err);
    free(context.ids);
    return ok;
}

static void add_phase_time(Generation *generation, GenerationPhase phase, int64_t *since_ns) {
    int64_t now_ns = clock_now_ns();
    generation->phases_ns[phase] += now_ns - *since_ns;
    *since_ns = now_ns;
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
    add_phase_time(generation, PHASE_TOKENISE, &since_ns);
    if (!prompt->count)
        return FAIL(err, "the prompt has no tokens");
    if (!check_fits(generation, prompt->count, err))
        return false;
    if (!generation->max_tokens)
        generation->max_tokens = engine->backend.config.context + 1 - generation->depth - prompt->count;
    return true;
}

bool generation_continues(const Generation *generation) {
    return !generation->ended && generation->tokens < generation->max_tokens;
}

/* Adds the generation's next tokens to a batch that has `size` items so far, and returns how many it
 * added. */
static size_t join_batch(Generation *generation, size_t size) {
    Engine *engine = generation->engine;
    const SequenceState *sequence = &engine->sequences[generation->sequence];
    const int32_t *ids =
        generation->tokens ? &generation->token : generation->prompt.ids + generation->prompt_fed;
    size_t waiting = generation->tokens ? 1 : generation->prompt.count - generation->prompt_fed;
    generation->batched = MIN(waiting, engine->backend.config.batch - size);
    for (size_t i = 0; i < generation->batched; i++)
        engine->items[size + i] = (BatchItem){ids[i], (uint32_t)(sequence->position + i),
                                              (uint32_t)generation->sequence, i + 1 == waiting};
    return generation->batched;
}

/* Like join_batch, for a generation that is reading its prompt; it adds to `*size`. The sequence is claimed
 * only once the batch has room, so that it can reuse what the requests before it have read in the meantime.
 */
static bool join_with_prompt(Generation *generation, size_t *size, Error *err) {
    if (!generation->has_sequence) {
        if (*size == generation->engine->backend.config.batch)
            return true;
        if (!claim_sequence(generation, generation->prompt, true, &generation->cached_tokens, err))
            return false;
        generation->prompt_fed = generation->cached_tokens;
    }
    *size += join_batch(generation, *size);
    return true;
}

static void pick_token(Generation *generation, float *logits) {
    Engine *engine = generation->engine;
    SequenceState *sequence = &engine->sequences[generation->sequence];
    int64_t since_ns = clock_now_ns();
    if (generation->request->logprobs)
        generation->top_logprobs =
            logprobs_of(logits, engine->file.shape.n_vocab, generation->request->logprobs);
    int32_t token = sampler_pick(&sequence->sampler, logits, sequence->history, sequence->position);
    add_phase_time(generation, PHASE_SAMPLE, &since_ns);

    const Vocab *vocab = &engine->file.vocab;
    generation->token = token;
    generation->tokens++;
    const Tokens *end_of_turn = &generation->request->end_of_turn;
    generation->ended =
        !generation->request->ignore_eos && (token == vocab->eos || token == vocab->eot ||
                                             (end_of_turn->count == 1 && token == *end_of_turn->ids));
    Buf *bytes = &generation->partial_utf8;
    tokenizer_decode(&engine->tokenizer, token, bytes);
    buf_clear(&generation->text);
    buf_drop(bytes,
             utf8_add_valid(&generation->text, bytes->data, bytes->length, generation_continues(generation)));
    add_phase_time(generation, PHASE_TOKENISE, &since_ns);
}

static void account_batch(Generation *generation, int64_t elapsed_ns, RpcTraffic before) {
    RpcTraffic after = backend_traffic(&generation->engine->backend);
    generation->phases_ns[generation->tokens ? PHASE_DECODE : PHASE_PROMPT] += elapsed_ns;
    if (!generation->tokens)
        generation->prompt_fed += generation->batched;
    generation->traffic.round_trips += after.round_trips - before.round_trips;
    generation->traffic.transit_ns += after.transit_ns - before.transit_ns;
    generation->traffic.bytes += after.bytes - before.bytes;
}

bool generations_step(Generation *const *generations, size_t count, Error *err) {
    Engine *engine = generations[0]->engine;
    RpcTraffic before = backend_traffic(&engine->backend);
    int64_t since_ns = clock_now_ns();
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        if (generations[i]->tokens)
            size += join_batch(generations[i], size);
    for (size_t i = 0; i < count; i++)
        if (!generations[i]->tokens && !join_with_prompt(generations[i], &size, err))
            return false;
    if (!engine_run(engine, size, engine->logits, err))
        return false;
    int64_t elapsed_ns = clock_now_ns() - since_ns;
    for (size_t i = 0; i < count; i++)
        if (generations[i]->batched)
            account_batch(generations[i], elapsed_ns, before);
    float *logits = engine->logits;
    for (const BatchItem *item = engine->items; item < engine->items + size; item++)
        for (size_t i = 0; item->wants_logits && i < count; i++)
            if (generations[i]->has_sequence && generations[i]->sequence == item->sequence) {
                pick_token(generations[i], logits);
                logits += engine->file.shape.n_vocab;
            }
    return true;
}

bool generation_next(Generation *generation, Error *err) {
    bool ok = true;
    for (size_t before = generation->tokens; ok && generation->tokens == before;)
        ok = generations_step(&generation, 1, err);
    return ok;
}

cJSON *generation_top_logprobs(const Generation *generation) {
    cJSON *list = cJSON_CreateArray();
    Buf text = {0};
    for (size_t i = 0; i < generation->top_logprobs.count; i++) {
        cJSON *entry = json_push_object(list);
        buf_clear(&text);
        tokenizer_decode(&generation->engine->tokenizer, generation->top_logprobs.ids[i], &text);
        json_add_text(entry, "token", buf_text(&text));
        cJSON_AddNumberToObject(entry, "logprob", generation->top_logprobs.values[i]);
    }
    buf_release(&text);
    return list;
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
    generation_add_costs(generation, object);
}

void generation_stop(Generation *generation) {
    if (generation->has_sequence)
        prefix_cache_unclaim(generation->engine, generation->sequence);
    generation->has_sequence = false;
}

void generation_release(Generation *generation) {
    generation_stop(generation);
    free(generation->prompt.ids);
    buf_release(&generation->text);
    buf_release(&generation->partial_utf8);
}
