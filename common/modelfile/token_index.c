/* The hash table of a TokenIndex, with open addressing and linear probing. */
#include "common/modelfile/token_index.h"

#include <string.h>
#include <xxhash.h>

#include "common/util/alloc.h"

/* Returns the slot that holds the text, or else the empty slot where the text would go. */
static TokenSlot *slot_of(const TokenIndex *index, const char *text, size_t length, uint32_t *tag) {
    uint64_t hash = XXH3_64bits(text, length);
    *tag = (uint32_t)(hash >> 32);
    for (size_t at = hash;; at++) {
        TokenSlot *slot = &index->slots[at & index->mask];
        if (slot->id < 0)
            return slot;
        const char *token = slot->tag == *tag ? index->tokens->items[slot->id] : NULL;
        if (token && strnlen(token, length + 1) == length && memcmp(token, text, length) == 0)
            return slot;
    }
}

void token_index_init(TokenIndex *index, const Strings *tokens) {
    size_t size = 2;
    while (size < 2 * tokens->count)
        size *= 2;
    *index = (TokenIndex){tokens, xcalloc(size, sizeof *index->slots), size - 1};
    memset(index->slots, 0xFF, size * sizeof *index->slots);
    for (size_t id = 0; id < tokens->count; id++) {
        uint32_t tag = 0;
        TokenSlot *slot = slot_of(index, tokens->items[id], strlen(tokens->items[id]), &tag);
        *slot = (TokenSlot){(int32_t)id, tag};
    }
}

int32_t token_index_find(const TokenIndex *index, const char *text, size_t length) {
    return slot_of(index, text, length, &(uint32_t){0})->id;
}

bool token_index_merge(const TokenIndex *index, const char *merge, int32_t ids[3], Buf *scratch) {
    const char *space = *merge ? strchr(merge + 1, ' ') : NULL;
    if (!space)
        return false;
    size_t left = (size_t)(space - merge);
    buf_clear(scratch);
    buf_add(scratch, merge, left);
    buf_puts(scratch, space + 1);
    ids[0] = token_index_find(index, scratch->data, left);
    ids[1] = token_index_find(index, scratch->data + left, scratch->length - left);
    ids[2] = token_index_find(index, scratch->data, scratch->length);
    return ids[0] >= 0 && ids[1] >= 0 && ids[2] >= 0;
}

void token_index_release(TokenIndex *index) {
    free(index->slots);
    *index = (TokenIndex){0};
}
