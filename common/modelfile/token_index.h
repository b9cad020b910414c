/* A hash table from a text to its index in a list of strings, such as from a token's text to its id. It
 * borrows the list. */
#pragma once

#include <stdint.h>

#include "common/util/buf.h"

/* `tag` is part of the text's hash. Comparing tags first saves most comparisons of text. */
typedef struct {
    int32_t id;
    uint32_t tag;
} TokenSlot;

typedef struct {
    const Strings *tokens;
    TokenSlot *slots;
    size_t mask;
} TokenIndex;

void token_index_init(TokenIndex *index, const Strings *tokens);
/* Returns the id, or -1. If several tokens have the same text, returns the last. */
int32_t token_index_find(const TokenIndex *index, const char *text, size_t length);
/* Looks up a BPE merge, written "left right". Fills `ids` with the left token, the right token and the merged
 * token. Returns false if one of the three is not in the vocabulary. `scratch` is overwritten. */
bool token_index_merge(const TokenIndex *index, const char *merge, int32_t ids[3], Buf *scratch);
void token_index_release(TokenIndex *index);
