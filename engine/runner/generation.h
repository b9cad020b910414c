/* One request, from its text to its tokens, with the time of each phase. Nothing of an earlier request is
 * reused.
 *
 * Order: generation_init; generation_fill_context if there is one; generation_read_prompt; generation_next or
 * generations_step while generation_continues; and always generation_release. */
#pragma once

#include "engine/runner/engine.h"
#include "engine/sampling/logprobs.h"

typedef struct {
    const char *prompt;
    Tokens prompt_ids;    /* in place of the text, if there are any */
    size_t prompt_tokens; /* the text is cut to this many, BOS included; 0 takes it whole */
    const char *context;  /* text that fills the cache before the prompt, or NULL */
    size_t context_tokens;
    size_t max_tokens; /* 0 for as many as fit */
    Tokens closer;     /* if it is one token, that ends the sequence too */
    bool ignore_eos;
    size_t logprobs; /* how many of the likeliest tokens to note at each step, up to MOST_LOGPROBS */
    uint64_t seed;
    Sampling sampling;
} GenerationRequest;

typedef enum { PHASE_TOKENISE, PHASE_PROMPT, PHASE_DECODE, PHASE_SAMPLE, PHASE_COUNT } Phase;

typedef struct {
    Engine *engine;
    const GenerationRequest *request;
    size_t sequence; /* the engine's; it may be changed until the first token is fed */
    Tokens prompt;
    size_t depth, fed; /* tokens of the context, and of the prompt so far */
    size_t max_tokens;
    size_t batched; /* its items in the latest step */
    size_t tokens;  /* generated so far */
    int32_t token;  /* the latest */
    Buf text;       /* its text: valid UTF-8, and empty for a control token or part of a character */
    Buf unfinished;
    Logprobs likeliest;             /* at the latest step, if the request asks for them */
    bool ended;                     /* by an end-of-sequence token */
    int64_t phases_ns[PHASE_COUNT]; /* without the filling of the context */
    Traffic traffic;                /* the same */
} Generation;

/* In bytes. Tokenising takes many times a text's size, so what cannot fit the context is not tokenised. */
size_t generation_longest_text(const Engine *engine);

void generation_init(Generation *generation, Engine *engine, const GenerationRequest *request);
bool generation_fill_context(Generation *generation, Error *err);
/* Tokenises the prompt, and checks that the request fits. */
bool generation_read_prompt(Generation *generation, Error *err);
bool generation_continues(const Generation *generation);
/* Runs one batch: a token for each that is generating, and then as much of the prompts as fits, in the order
 * given. Those that reach a new token count it in `tokens`. They share an engine, and each has its own
 * sequence. */
bool generations_step(Generation *const *generations, size_t count, Error *err);
/* Steps one alone until it has a new token, whose logits stay in the engine. */
bool generation_next(Generation *generation, Error *err);
/* The likeliest tokens of the latest step, as a list of {"token", "logprob"} for the caller to delete. */
cJSON *generation_likeliest(const Generation *generation);
/* Adds phases_ns, and counters if there was traffic. */
void generation_add_costs(const Generation *generation, cJSON *object);
/* Adds those, prompt_tokens and tokens. */
void generation_describe(const Generation *generation, cJSON *object);
void generation_release(Generation *generation);
