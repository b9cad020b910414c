/* The prefix cache. A sequence keeps its tokens in the KV cache after its request has ended, so a later
 * request that starts with the same tokens need not read them again.
 *
 * A request that continues a sequence's prompt takes that sequence over. Any other request evicts the least
 * recently used sequence, and gets a copy of the longest prefix that it has in common with any sequence. So a
 * new conversation leaves the others on the same system prompt as they are. */
#pragma once

#include "engine/runner/engine.h"

typedef struct {
    Tokens prompt;
    /* Whether the request may reuse anything. If not, its sequence is also the first to be evicted, so that
     * such requests take no more memory than they would without a cache. */
    bool uses_cache;
    bool needs_logits; /* the prompt's last token must then be read, even if it is in the cache */
} PrefixLookup;

/* Claims a sequence, of which one must be free. Its `position` is then the number of the prompt's tokens that
 * it holds already. After a failure nothing is claimed. */
bool prefix_cache_claim(Engine *engine, const PrefixLookup *lookup, size_t *sequence, Error *err);
/* Frees a claimed sequence, which keeps its tokens. */
void prefix_cache_unclaim(Engine *engine, size_t sequence);
