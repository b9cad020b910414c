/* Prompts of the right length for a server, which cannot be told to cut them.
 *
 * Counting by usage would put the very prompt into the server's cache. So a text is cut to length once, under
 * other opening words, and each request puts its own two words, usually a token each, before that text. Where
 * the server has a tokenizer, each prompt is then checked, and cut again if need be. */
#pragma once

#include "harness/http/endpoint.h"

/* The texts are the caller's to free. */
typedef struct {
    char *text;          /* at depth, it starts with the context */
    char *context;       /* NULL at depth 0 */
    size_t tokens;       /* of `text`; 0 if the server cannot count */
    size_t preamble;     /* tokens that every prompt has, such as a chat template's */
    int64_t uncached_ns; /* the time to read it afresh, where the server does not report its cache; else 0 */
} SizedPrompt;

/* Zeroed, it has seen no length. */
typedef struct {
    struct CutText *items;
    size_t count;
} PromptSizer;

/* Targets that may share a cache need different values of `rank`. */
bool prompt_sizer_apply(PromptSizer *fits, const Endpoint *endpoint, const Request *request, size_t rank,
                        double timeout_s, SizedPrompt *fitted, Error *err);
void prompt_sizer_release(PromptSizer *fits);
