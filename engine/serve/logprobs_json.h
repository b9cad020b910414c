/* Writes the log probabilities of a generation's tokens, in the forms of OpenAI's two APIs. A zeroed writer
 * is empty, and keeps its memory from one token to the next. */
#pragma once

#include "engine/runner/generation.h"

typedef struct {
    Buf entries;                            /* for a chat */
    Buf tokens, values, likeliest, offsets; /* the four lists of a completion */
    size_t offset;                          /* the characters that have been generated */
    Buf bytes, text, key;
} LogprobsWriter;

/* Appends the members "logprob" and "top_logprobs" for the latest token to `out`, each after a comma. */
void logprobs_write_members(LogprobsWriter *writer, const Generation *generation, bool with_bytes, Buf *out);
/* Adds the latest token. */
void logprobs_add_token(LogprobsWriter *writer, const Generation *generation, bool chat);
/* Appends the tokens that have been added as the value of a choice's "logprobs", and forgets them. */
void logprobs_take(LogprobsWriter *writer, bool chat, Buf *out);
void logprobs_writer_release(LogprobsWriter *writer);
