/* Runs one request, from its prompt to its generated tokens, and times each phase.
 *
 * Call generation_init; then generation_fill_context if the request has a context; then
 * generation_read_prompt; then generation_next or generations_step while generation_continues. Always call
 * generation_release. */
#pragma once

#include "engine/runner/engine.h"
#include "engine/sampling/logprobs.h"

typedef struct {
    const char *prompt;
    Tokens prompt_ids;    /* if not empty, these are used instead of `prompt` */
    size_t prompt_tokens; /* cut the prompt to this many tokens, BOS included; 0 keeps all */
    const char *context;  /* text that fills the KV cache before the prompt, or NULL */
    size_t context_tokens;
    size_t max_tokens;  /* 0 for as many as fit in the context */
    Tokens end_of_turn; /* if this is exactly one token, that token also ends the sequence */
    bool ignore_eos;
    bool uses_cache; /* reuse a prefix of the context if there is one, and otherwise of the prompt */
    size_t logprobs; /* how many of the likeliest tokens to report at each step, up to MOST_LOGPROBS */
    uint64_t seed;
    Sampling sampling;
} GenerationRequest;

typedef enum { PHASE_TOKENISE, PHASE_PROMPT, PHASE_DECODE, PHASE_SAMPLE, PHASE_COUNT } GenerationPhase;

typedef struct {
    Engine *engine;
    const GenerationRequest *request;
    /* One of the engine's sequences is claimed when the first tokens are fed. */
    bool has_sequence;
    size_t sequence;
    Tokens prompt;
    size_t depth, prompt_fed; /* the context's tokens, and the prompt's tokens that have been fed so far */
    size_t cached_tokens;     /* the part of `prompt_fed` that came from the prefix cache */
    size_t max_tokens;
    size_t batched; /* how many of its tokens were in the latest batch */
    size_t tokens;  /* generated so far */
    int32_t token;  /* the latest generated token */
    /* The latest token's text. It is valid UTF-8, and is empty for a control token or an incomplete
     * character. */
    Buf text;
    Buf partial_utf8;
    Logprobs top_logprobs;          /* for the latest token, if the request asks for them */
    bool ended;                     /* an end-of-sequence token was generated */
    int64_t phases_ns[PHASE_COUNT]; /* does not include filling the context */
    RpcTraffic traffic;             /* does not include filling the context */
} Generation;

/* The longest text, in bytes, that is tokenised. Tokenising takes many times a text's size in memory, so a
 * text that cannot fit in the context is refused first. */
size_t generation_longest_text(const Engine *engine);

void generation_init(Generation *generation, Engine *engine, const GenerationRequest *request);
bool generation_fill_context(Generation *generation, Error *err);
/* Tokenises the prompt, and checks that the request fits in the context. */
bool generation_read_prompt(Generation *generation, Error *err);
bool generation_continues(const Generation *generation);
/* Runs one batch for several generations, which must share an engine that has a sequence for each. The batch
 * takes one token from each generation that is decoding, and then as much of the others' prompts as fits, in
 * the order given. A generation that gets a new token increases its `tokens`. */
bool generations_step(Generation *const *generations, size_t count, Error *err);
/* Runs one generation alone until it has a new token. That token's logits stay in `engine->logits`. */
bool generation_next(Generation *generation, Error *err);
/* Returns the likeliest tokens of the latest step, as a list of {"token", "logprob"} for the caller to
 * delete. */
cJSON *generation_top_logprobs(const Generation *generation);
/* Adds "phases_ns" to `object`, and "counters" if there was rpc traffic. */
void generation_add_costs(const Generation *generation, cJSON *object);
/* Like generation_add_costs, and also adds "prompt_tokens", "tokens", and "cached_tokens" if the request uses
 * the cache. */
void generation_describe(const Generation *generation, cJSON *object);
/* Frees the generation's sequence for another one, before generation_release would. It cannot be stepped
 * again. */
void generation_stop(Generation *generation);
void generation_release(Generation *generation);
