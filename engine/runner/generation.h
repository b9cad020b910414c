/* One request, from its text to its tokens, with the time of each phase. Nothing of an earlier request is
 * reused. Order: generation_begin, generation_next while generation_continues, generation_release. */
#pragma once

#include "engine/runner/engine.h"

typedef struct {
    const char *prompt;
    size_t prompt_tokens; /* the prompt is cut to this many, BOS included; 0 takes it whole */
    const char *context;  /* text that fills the cache before the prompt, or NULL */
    size_t context_tokens;
    size_t max_tokens;
    bool ignore_eos;
    uint64_t seed;
    Sampling sampling;
} GenerationRequest;

typedef enum { PHASE_TOKENISE, PHASE_PROMPT, PHASE_DECODE, PHASE_SAMPLE, PHASE_COUNT } Phase;

typedef struct {
    Engine *engine;
    const GenerationRequest *request;
    Tokens prompt;
    size_t tokens; /* generated so far */
    int32_t token; /* the latest */
    Buf text;      /* its text: valid UTF-8, and empty for a control token or part of a character */
    Buf unfinished;
    bool ended;
    int64_t phases_ns[PHASE_COUNT]; /* without the filling of the context */
} Generation;

/* Fills the context, if there is one. Release `generation` afterwards, even on failure. */
bool generation_begin(Generation *generation, Engine *engine, const GenerationRequest *request, Error *err);
bool generation_continues(const Generation *generation);
/* Produces one token; the first call reads the prompt. The token's logits stay in the engine. */
bool generation_next(Generation *generation, Error *err);
/* Adds prompt_tokens, tokens and phases_ns. */
void generation_describe(const Generation *generation, cJSON *object);
void generation_release(Generation *generation);
