/* Runs one request, from its prompt to its generated tokens, and times each phase.
 *
 * Call generation_init; then generation_fill_context if the request has a context; then
 * generation_read_prompt; then generation_next or generations_step while generation_continues. Always call
 * generation_release. Nothing is allocated after generation_read_prompt.
 *
 * With speculation, a batch also runs drafted tokens. Each token is still sampled from its own logits, in the
 * usual way, and the next logits are used only if it is the drafted one. So speculation changes no token, for
 * any sampler and seed. */
#pragma once

#include "engine/grammar/constraint.h"
#include "engine/runner/engine.h"
#include "engine/sampling/drafter.h"
#include "engine/sampling/logprobs.h"

/* Which of the prompt's final hidden states make its embedding. */
typedef enum { POOLING_NONE, POOLING_MEAN, POOLING_LAST } Pooling;

typedef struct {
    Pooling pooling; /* unless it is none, nothing is generated, and the generation ends with its prompt */
    const char *prompt;
    Tokens prompt_ids;    /* if not empty, these are used instead of `prompt` */
    size_t prompt_tokens; /* cut the prompt to this many tokens, BOS included; 0 keeps all */
    const char *context;  /* text that fills the KV cache before the prompt, or NULL */
    size_t context_tokens;
    size_t max_tokens;       /* 0 for as many as fit in the context */
    const char *end_of_turn; /* if this text is one token, that token also ends the sequence; may be NULL */
    bool ignore_eos;         /* has no effect under a grammar */
    const Grammar *grammar;  /* what the generated text must match, or NULL */
    /* If `marker` names a control token, that counts as `marker_text` in the grammar and in the reply. */
    const char *marker, *marker_text;
    bool speculates; /* whether it does if the engine leaves that to the request */
    bool never_speculates;
    bool uses_cache; /* reuse a prefix of the context if there is one, and otherwise of the prompt */
    bool wants_logprobs;
    size_t top_logprobs; /* how many of the likeliest tokens to report at each step, up to MOST_LOGPROBS */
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
    float *logits;         /* from which the latest token was sampled; they last until the next batch */
    double logprob;        /* of the latest token, if the request asks for that */
    Logprobs top_logprobs; /* likewise */
    bool ended;            /* by an end-of-sequence token, or by the end of its grammar */
    const char *failure;   /* why its grammar cannot be followed any further, or NULL */
    double *pooled;        /* with pooling, the sum of those hidden states */
    SpecialTokens special;
    Constraint constraint;
    Drafter drafter;
    size_t drafts_left; /* the drafted tokens that follow the latest token in the KV cache */
    size_t drafted_tokens, accepted_tokens;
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
/* Runs one batch for several generations, which must share an engine that has a sequence for each. Either all
 * of them pool or none. The batch takes one token and any drafts from each generation that is decoding, and
 * then as much of the others' prompts as fits, in the order given. A generation that gets a new token
 * increases its `tokens`. Before the next step, call generation_take_drafted on each until it returns false.
 */
bool generations_step(Generation *const *generations, size_t count, Error *err);
/* If the latest token was the drafted one, this samples the next without running a batch, and returns true.
 */
bool generation_take_drafted(Generation *generation);
/* Runs one generation alone until it has a new token, or has ended. A `failure` is an error here. */
bool generation_next(Generation *generation, Error *err);
/* Appends the bytes of a token as the generation's text has them. */
void generation_decode(const Generation *generation, int32_t token, Buf *bytes);
/* Adds "phases_ns" to `object`, and "counters" if there was rpc traffic. */
void generation_add_costs(const Generation *generation, cJSON *object);
/* Like generation_add_costs, and also adds "prompt_tokens", "tokens", "cached_tokens" if the request uses
 * the cache, and "drafted_tokens" and "accepted_tokens" if it speculates. */
void generation_describe(const Generation *generation, cJSON *object);
/* Frees the generation's sequence for another one, before generation_release would. It cannot be stepped
 * again. */
void generation_stop(Generation *generation);
void generation_release(Generation *generation);

/* The rest is shared by generation.c, batching.c and next_token.c. */

bool generation_speculates(const Generation *generation);
/* Claims a sequence for a context or a prompt. `*cached` gets the number of tokens that it holds already. */
bool generation_claim(Generation *generation, Tokens tokens, bool needs_logits, size_t *cached, Error *err);
/* Samples a token from `logits`, and turns it into text. */
void generation_pick(Generation *generation, float *logits);
/* Adds the time since `*since_ns` to the phase, and sets `*since_ns` to now. */
void generation_add_time(Generation *generation, GenerationPhase phase, int64_t *since_ns);
