/* Turns logits into the next token and its text. */
#include <math.h>
#include <string.h>

#include "common/os/clock.h"
#include "common/util/utf8.h"
#include "engine/runner/generation.h"

/* Checking this many of the best tokens one by one costs less than a mask. */
enum { GREEDY_TRIES = 4 };

/* A grammar's mask comes before the sampler's filters, so top-k and top-p choose among the allowed tokens.
 * Greedy sampling needs no mask if one of the best tokens is allowed, as it mostly is. */
static int32_t sample(Generation *generation, SequenceState *sequence, float *logits) {
    Sampler *sampler = &sequence->sampler;
    Constraint *constraint = generation->request->grammar ? &generation->constraint : NULL;
    size_t unpenalised = sequence->position;
    for (size_t tries = 0; constraint && sampler_is_greedy(sampler) && tries < GREEDY_TRIES; tries++) {
        int32_t token = sampler_pick(sampler, logits, sequence->history, unpenalised);
        if (constraint_count_allowed(constraint, &token, 1))
            return token;
        logits[token] = -INFINITY;
        unpenalised = 0;
    }
    if (constraint)
        constraint_mask(constraint, logits);
    return sampler_pick(sampler, logits, sequence->history, unpenalised);
}

static int32_t sample_with_logprobs(Generation *generation, SequenceState *sequence, float *logits) {
    const Engine *engine = generation->engine;
    size_t n_vocab = engine->file.shape.n_vocab;
    memcpy(engine->raw_logits, logits, n_vocab * sizeof *logits);
    generation->top_logprobs = logprobs_of(logits, n_vocab, generation->request->top_logprobs);
    int32_t token = sample(generation, sequence, logits);
    generation->logprob = engine->raw_logits[token] - generation->top_logprobs.log_total;
    return token;
}

void generation_decode(const Generation *generation, int32_t token, Buf *bytes) {
    if (token == generation->special.marker)
        buf_puts(bytes, generation->special.marker_text);
    else
        tokenizer_decode(&generation->engine->tokenizer, token, bytes);
}

/* The latest token waits in the history, at the sequence's position, for the next batch. If the same token
 * was drafted there, it has been run already. */
static void append_to_history(Generation *generation, SequenceState *sequence) {
    if (!generation_continues(generation)) {
        generation->drafts_left = 0;
        return;
    }
    int32_t *place = &sequence->history[sequence->position];
    if (*place != generation->token)
        generation->drafts_left = 0;
    *place = generation->token;
    if (generation_speculates(generation))
        drafter_observe(&generation->drafter, sequence->history, sequence->position + 1);
}

void generation_pick(Generation *generation, float *logits) {
    const GenerationRequest *request = generation->request;
    SequenceState *sequence = &generation->engine->sequences[generation->sequence];
    int64_t since_ns = clock_now_ns();
    int32_t token = request->wants_logprobs ? sample_with_logprobs(generation, sequence, logits)
                                            : sample(generation, sequence, logits);
    if (request->grammar)
        generation->failure = constraint_advance(&generation->constraint, token);
    bool is_end =
        (request->grammar || !request->ignore_eos) && special_tokens_end(&generation->special, token);
    generation->logits = logits;
    generation->token = token;
    generation->tokens++;
    generation->ended = is_end || (request->grammar && constraint_has_ended(&generation->constraint));
    append_to_history(generation, sequence);
    generation_add_time(generation, PHASE_SAMPLE, &since_ns);

    Buf *bytes = &generation->partial_utf8;
    if (!is_end)
        generation_decode(generation, token, bytes);
    buf_clear(&generation->text);
    buf_drop(bytes,
             utf8_add_valid(&generation->text, bytes->data, bytes->length, generation_continues(generation)));
    generation_add_time(generation, PHASE_TOKENISE, &since_ns);
}

bool generation_take_drafted(Generation *generation) {
    if (!generation->drafts_left)
        return false;
    Engine *engine = generation->engine;
    generation->drafts_left--;
    generation->accepted_tokens++;
    engine->sequences[generation->sequence].position++;
    generation_pick(generation, generation->logits + engine->file.shape.n_vocab);
    return true;
}
