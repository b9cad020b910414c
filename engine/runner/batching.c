/* Puts the tokens of several generations, and their drafts, into one batch. */
#include "common/os/clock.h"
#include "common/util/alloc.h"
#include "engine/runner/generation.h"

/* What one more token adds to the time of a batch, as a share of the time of a batch of one. In a mixture it
 * also has to read those of its experts that the other token did not choose. */
static float extra_token_cost(const ModelShape *shape) {
    const float for_arithmetic = 0.35F;
    if (!shape->n_experts)
        return for_arithmetic;
    /* These count a token's weights, in rows of d_model. */
    size_t experts = shape->n_layers * shape->n_experts_used * 3 * shape->d_ff,
           others =
               shape->n_layers * 2 * (shape->n_heads + shape->n_kv_heads) * shape->head_dim + shape->n_vocab;
    float unshared = 1 - (float)shape->n_experts_used / (float)shape->n_experts;
    return MAX(for_arithmetic, unshared * (float)experts / (float)(experts + others));
}

static void add_items(Generation *generation, const int32_t *ids, size_t count, size_t first_wanted,
                      size_t *size) {
    Engine *engine = generation->engine;
    size_t position = engine->sequences[generation->sequence].position;
    for (size_t i = 0; i < count; i++)
        engine->items[(*size)++] =
            (BatchItem){ids[i], (uint32_t)(position + i), (uint32_t)generation->sequence, i >= first_wanted};
    generation->batched = count;
}

/* Writes a draft after the latest token, in the sequence's history, and returns its length. A drafted token
 * pays if its chance is above its cost, measured in ordinary tokens. Those get cheaper the more generations
 * are `decoding` together. */
static size_t write_draft(Generation *generation, size_t most, size_t decoding) {
    SequenceState *sequence = &generation->engine->sequences[generation->sequence];
    float extra_cost = extra_token_cost(&generation->engine->file.shape),
          token_cost = (1 + extra_cost * (float)(decoding - 1)) / (float)decoding;
    size_t length =
        drafter_write(&generation->drafter, sequence->history, sequence->position + 1,
                      MIN(most, generation->max_tokens - generation->tokens - 1), extra_cost / token_cost);
    if (!generation->request->grammar)
        return length;
    return constraint_count_allowed(&generation->constraint, sequence->history + sequence->position + 1,
                                    length);
}

/* Returns the size of the batch. Drafts get only the room that the latest tokens leave. */
static size_t join_decoding(Generation *const *generations, size_t count) {
    const Engine *engine = generations[0]->engine;
    size_t decoding = 0, size = 0, room = engine->backend.config.batch;
    for (size_t i = 0; i < count; i++)
        decoding += generations[i]->tokens > 0;
    size_t spare = MIN(room - MIN(room, decoding), MOST_DRAFTED);
    for (size_t i = 0; i < count; i++) {
        Generation *generation = generations[i];
        generation->batched = 0;
        if (!generation->tokens || size == room)
            continue;
        size_t most = MIN(spare, divide_up(MOST_DRAFTED, decoding)),
               drafts = generation_speculates(generation) ? write_draft(generation, most, decoding) : 0;
        spare -= drafts;
        const SequenceState *sequence = &engine->sequences[generation->sequence];
        add_items(generation, sequence->history + sequence->position, 1 + drafts, 0, &size);
    }
    return size;
}

/* The sequence is claimed only once the batch has room, so that it can reuse what the requests before it have
 * read in the meantime. */
static bool join_with_prompt(Generation *generation, size_t *size, Error *err) {
    size_t room = generation->engine->backend.config.batch - *size;
    if (!room)
        return true;
    if (!generation->has_sequence) {
        if (!generation_claim(generation, generation->prompt, true, &generation->cached_tokens, err))
            return false;
        generation->prompt_fed = generation->cached_tokens;
    }
    size_t waiting = generation->prompt.count - generation->prompt_fed;
    add_items(generation, generation->prompt.ids + generation->prompt_fed, MIN(waiting, room),
              generation->request->pooling == POOLING_MEAN ? 0 : waiting - 1, size);
    return true;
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

/* Samples from the generation's first logits in the batch, and returns how many items had logits. Its drafts
 * leave the sequence again, until they are accepted. */
static size_t take_logits(Generation *generation, float *logits) {
    size_t drafts = generation->tokens ? generation->batched - 1 : 0;
    generation->engine->sequences[generation->sequence].position -= drafts;
    generation->drafts_left = drafts;
    generation->drafted_tokens += drafts;
    generation_pick(generation, logits);
    return 1 + drafts;
}

/* Returns how many items had hidden states. */
static size_t take_hidden_states(Generation *generation, const float *states) {
    size_t d_model = generation->engine->file.shape.d_model,
           count = generation->request->pooling == POOLING_MEAN ? generation->batched : 1;
    for (size_t item = 0; item < count; item++)
        for (size_t i = 0; i < d_model; i++)
            generation->pooled[i] += states[item * d_model + i];
    generation->ended = generation->prompt_fed == generation->prompt.count;
    return count;
}

static Generation *owner_of(const BatchItem *item, Generation *const *generations) {
    while (!(*generations)->has_sequence || (*generations)->sequence != item->sequence)
        generations++;
    return *generations;
}

bool generations_step(Generation *const *generations, size_t count, Error *err) {
    Engine *engine = generations[0]->engine;
    RpcTraffic before = backend_traffic(&engine->backend);
    int64_t since_ns = clock_now_ns();
    size_t size = join_decoding(generations, count);
    for (size_t i = 0; i < count; i++)
        if (!generations[i]->tokens && !join_with_prompt(generations[i], &size, err))
            return false;
    bool pools = generations[0]->request->pooling;
    if (!(pools ? engine_embed(engine, size, err) : engine_run(engine, size, engine->logits, err)))
        return false;
    int64_t elapsed_ns = clock_now_ns() - since_ns;
    const ModelShape *shape = &engine->file.shape;
    for (size_t at = 0, row = 0; at < size;) {
        Generation *generation = owner_of(&engine->items[at], generations);
        account_batch(generation, elapsed_ns, before);
        at += generation->batched;
        if (engine->items[at - 1].wants_logits)
            row += pools ? take_hidden_states(generation, engine->embeddings + row * shape->d_model)
                         : take_logits(generation, engine->logits + row * shape->n_vocab);
    }
    return true;
}

bool generation_next(Generation *generation, Error *err) {
    size_t before = generation->tokens;
    bool ok = true;
    generation_take_drafted(generation);
    while (ok && generation->tokens == before && !generation->ended)
        ok = generations_step(&generation, 1, err);
    return ok && (!generation->failure || FAIL(err, "%s", generation->failure));
}
