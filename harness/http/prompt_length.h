/* Makes prompts of an exact length for a server, which unlike a driver cannot be told to cut them.
 *
 * Many servers tell a prompt's length only after they have read it, which would put the prompt into their
 * cache before it is timed. So one text is cut to length beforehand, by trying it with other opening words.
 * Each request then puts its own two opening words, usually a token each, before that text. If the server
 * offers a tokenizer, each prompt is also checked with it, and cut again if need be. */
#pragma once

#include "harness/http/endpoint.h"

/* The caller frees both texts. */
typedef struct {
    char *text;          /* at depth, it starts with the context */
    char *context;       /* NULL at depth 0 */
    size_t tokens;       /* in `text`; 0 if the server cannot count them */
    size_t preamble;     /* the tokens that every prompt has, such as those of a chat template */
    int64_t uncached_ns; /* the time to read such a prompt afresh; 0 if the server reports its cache hits */
    size_t
        cached_opening; /* the template's tokens before the text, if a cache keeps them without saying so */
} SizedPrompt;

/* Remembers the cut for each length that has been asked for. A zeroed PromptSizer is ready for use. */
typedef struct {
    struct CutText *items;
    size_t count;
} PromptSizer;

/* For a request with `exact_lengths`. Targets that may be the same server need different values of `rank`,
 * which gives them different opening words, so that neither finds the other's prompts in the cache. */
bool prompt_sizer_apply(PromptSizer *sizer, const Endpoint *endpoint, const Request *request, size_t rank,
                        double timeout_s, SizedPrompt *sized, Error *err);
void prompt_sizer_release(PromptSizer *sizer);
