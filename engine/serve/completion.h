/* One request to OpenAI's completions or chat API, from its JSON to the bytes of its reply. This module knows
 * nothing of HTTP. An open completion holds pointers into itself, so it must not be moved.
 *
 * Call completion_open. Then step its generation, and call completion_advance after each step, until
 * `finished` is set. Always call completion_release. */
#pragma once

#include "engine/runner/generation.h"

typedef struct {
    bool chat, streams, wants_usage, wants_continuous_usage;
    Buf prompt;
    Strings stops;
    GenerationRequest request;
    Generation generation;
    char *chunk_prefix; /* the JSON members that every chunk starts with */
    size_t written;     /* the tokens that completion_advance has handled */
    Buf pending;        /* generated text that is not in `out` yet */
    bool finished;
    /* The server-sent events when streaming, and otherwise the whole reply once it is finished. The caller
     * removes what it has sent. */
    Buf out;
} OpenAiCompletion;

/* A failure means that the request is invalid. */
bool completion_open(OpenAiCompletion *completion, Engine *engine, const cJSON *json, bool chat,
                     const char *model_name, Error *err);
void completion_advance(OpenAiCompletion *completion);
void completion_release(OpenAiCompletion *completion);

/* Appends an error object in the form that OpenAI's clients read. */
void completion_write_error(Buf *out, unsigned status, const char *message);
