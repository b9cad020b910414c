/* One request to OpenAI's completions or chat API, from its JSON to the bytes of its reply. Those are
 * server-sent events when it streams, and otherwise the whole reply once it is finished. This module knows
 * nothing of HTTP. */
#pragma once

#include "engine/serve/logprobs_json.h"
#include "engine/serve/served_request.h"

/* Returns a request for the scheduler, or NULL if it is invalid. */
ServedRequest *completion_open(Engine *engine, const cJSON *json, bool chat, const char *model_name,
                               Error *err);
/* Appends an error object in the form that OpenAI's clients read. */
void completion_write_error(Buf *out, unsigned status, const char *message);

/* The rest is shared by completion.c, which writes the reply, and completion_request.c. */

typedef struct {
    ServedRequest served;
    bool chat, wants_usage, wants_continuous_usage;
    Strings stops;
    char *chunk_prefix; /* the JSON members that every chunk starts with */
    Buf pending;        /* generated text that may be the start of a stop string */
    LogprobsWriter logprobs;
} OpenAiCompletion;

bool completion_read_request(OpenAiCompletion *completion, const Engine *engine, const cJSON *json,
                             Error *err);
