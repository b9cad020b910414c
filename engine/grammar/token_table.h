/* A vocabulary's bytes, arranged for finding all the tokens that a grammar allows. Building it takes tens of
 * milliseconds, so an engine does that once, when a request first needs it. A zeroed table is not built. */
#pragma once

#include "engine/tokenizer/tokenizer.h"

/* A trie's nodes are in the order of a walk by depth. */
typedef struct {
    uint32_t after; /* the index of the first node that is not below this one */
    int32_t token;  /* the one that ends here, or NO_TOKEN */
    uint16_t depth; /* the bytes before this one */
    uint8_t byte;
} TrieNode;

typedef struct {
    TrieNode *nodes;
    size_t count;
} TokenTrie;

enum { NOT_PLAIN = 255 };

/* A token is plain if it is whole characters that a JSON string holds without escapes. Nearly all tokens are,
 * and within a free text only their length decides whether they are allowed. */
typedef struct {
    size_t count;
    Buf bytes;
    size_t *starts;           /* in `bytes`, for each token and then for the end */
    uint8_t *plain_lengths;   /* in characters, or NOT_PLAIN */
    TokenTrie all, not_plain; /* neither has the tokens that have no text */
} TokenTable;

void token_table_init(TokenTable *table, const Tokenizer *tokenizer);
void token_table_release(TokenTable *table);
