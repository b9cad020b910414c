/* One request in OpenAI's form, from its JSON to the bytes of its reply. It knows nothing of HTTP, and must
 * not be moved.
 *
 * Order: completion_open; steps of its generation, each followed by completion_advance, until it is finished;
 * and always completion_release. */
#pragma once

#include "engine/runner/generation.h"

typedef struct {
    bool chat, streams, wants_usage, wants_running_count;
    Buf prompt;
    Strings stops;
    GenerationRequest request;
    Generation generation;
    char *heading;  /* the members that every chunk starts with */
    size_t written; /* tokens */
    Buf held;       /* text that is not in `out` yet */
    bool finished;
    Buf out; /* events if it streams, and otherwise the whole reply at the end; the caller drains it */
} Completion;

/* A failure is the request's fault. */
bool completion_open(Completion *completion, Engine *engine, const cJSON *json, bool chat,
                     const char *model_name, Error *err);
void completion_advance(Completion *completion);
void completion_release(Completion *completion);

/* Appends {"error":...} as OpenAI's clients read it. */
void completion_write_error(Buf *out, unsigned status, const char *message);
