/* Finds a token's id from its text, or any other text's place in a list. Borrows the list. */
#pragma once

#include <stdint.h>

#include "common/util/buf.h"

/* Part of the hash is kept, so that a probe seldom has to fetch another token's text. */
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
/* The id, or -1. Of tokens with the same text, the last. */
int32_t token_index_find(const TokenIndex *index, const char *text, size_t length);
/* The ids of the left part, the right part and the whole of a merge written "left right". False if one
 * of them is not a token. `scratch` is overwritten. */
bool token_index_merge(const TokenIndex *index, const char *merge, int32_t ids[3], Buf *scratch);
void token_index_release(TokenIndex *index);
