/* One line or item of a file to replay, in a form that is the same for every format. */
#pragma once

#include "common/formats/json.h"

typedef enum {
    RECORD_NONE,         /* it holds no request, as with a conversation that the user never speaks in */
    RECORD_MESSAGES,     /* a request to a chat API */
    RECORD_PROMPT,       /* a request to a completions API */
    RECORD_CONVERSATION, /* a request for each of the user's turns */
    RECORD_LENGTHS,      /* a request whose text was not recorded */
} RecordKind;

/* It owns what it points to, apart from `format`. */
typedef struct {
    RecordKind kind;
    const char *format; /* its name in reports, such as "ShareGPT" */
    size_t line;        /* where it starts */
    size_t number;      /* its place among the file's records */
    double time_s;      /* when it was sent, from any zero; NaN if that is not known */
    /* An object in OpenAI's form, with valid "messages" or a "prompt". It has only the members that shape the
     * work, and no limit on the reply's length. NULL for RECORD_LENGTHS. */
    cJSON *body;
    size_t input_tokens;  /* only for RECORD_LENGTHS */
    size_t output_tokens; /* the length that the reply had, or 0 */
    size_t max_tokens;    /* the limit that the request set, or 0 */
    uint64_t *blocks;     /* a prompt's blocks, in which equal numbers stand for equal text */
    size_t block_count;
} Record;

/* The number of requests that it stands for. */
size_t record_requests(const Record *record);
/* For a conversation: whether this message of its body ends a request. */
bool message_ends_turn(const cJSON *message);
/* The text of a message of a body, without its images and tool calls. The caller frees it. */
char *message_text(const cJSON *message);
/* About how many tokens the message has in the usual vocabularies; at least 1. It may be a prompt's string.
 */
size_t message_tokens(const cJSON *message);
/* A literal with the message's role, or NULL if that is none that tokpace knows. */
const char *message_role(const cJSON *message);
void record_release(Record *record);
