/* How each known server differs from OpenAI's API. A new server is one row. Places in JSON are as for
 * json_find. */
#pragma once

#include <stdbool.h>

typedef struct {
    const char *name;
    const char *owner;     /* its "owned_by" in /v1/models, if that gives it away */
    const char *route;     /* where it describes itself; this gives it away if `owner` does not */
    const char *signature; /* a place that only its description has; NULL if any 200 will do */
    const char *settings;  /* places there, with spaces between them */
    const char *version;   /* a place there, or in the answer of `version_route` */
    const char *version_route;

    const char *tokenizer, *tokenizer_key;
    const char *penalty_key;
    /* JSON to merge into: every request; a sampled one, under the case's own settings; one that should miss
     * the prefix cache; and a streamed one. */
    const char *always, *sampled, *uncached, *streamed;
    bool completions; /* that route is as good as chat, and has no template to pad the prompt */
    bool min_tokens;  /* it holds back the end of the sequence in that way alone */
} Dialect;

/* Ends with the row for an unknown server, which has no name. */
extern const Dialect DIALECTS[];
extern const Dialect *const OLLAMA_DIALECT;
