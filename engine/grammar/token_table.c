#include "engine/grammar/token_table.h"

#include <string.h>

#include "common/util/alloc.h"
#include "common/util/utf8.h"

typedef struct {
    const char *bytes;
    uint32_t length;
    int32_t id;
} SortedToken;

static uint8_t plain_length(const char *bytes, size_t length) {
    size_t characters = 0;
    for (const char *at = bytes; at < bytes + length; at++) {
        if ((uint8_t)*at < ' ' || *at == '"' || *at == '\\')
            return NOT_PLAIN;
        characters += (*at & 0xC0) != 0x80;
    }
    bool is_whole = length && utf8_valid_length(bytes, length) == length;
    return is_whole && characters < NOT_PLAIN ? (uint8_t)characters : NOT_PLAIN;
}

static int by_bytes(const void *a, const void *b) {
    const SortedToken *left = a, *right = b;
    int order = memcmp(left->bytes, right->bytes, MIN(left->length, right->length));
    return order ? order : (left->length > right->length) - (left->length < right->length);
}

/* A token always gets a last node of its own, even if the one before it has the same bytes. */
static TokenTrie build_trie(const SortedToken *tokens, size_t count) {
    TokenTrie trie = {0};
    uint32_t path[LONGEST_TOKEN] = {0};
    size_t depth = 0;
    for (size_t i = 0; i <= count; i++) {
        size_t length = i < count ? tokens[i].length : 0, shared = 0;
        while (shared < depth && shared + 1 < length &&
               tokens[i].bytes[shared] == tokens[i - 1].bytes[shared])
            shared++;
        while (depth > shared)
            trie.nodes[path[--depth]].after = (uint32_t)trie.count;
        for (; depth < length; depth++) {
            path[depth] = (uint32_t)trie.count;
            *PUSH(trie.nodes, trie.count) = (TrieNode){.token = depth + 1 == length ? tokens[i].id : NO_TOKEN,
                                                       .depth = (uint16_t)depth,
                                                       .byte = (uint8_t)tokens[i].bytes[depth]};
        }
    }
    return trie;
}

void token_table_init(TokenTable *table, const Tokenizer *tokenizer) {
    size_t count = tokenizer->vocab->tokens.count, listed = 0, not_plain = 0;
    *table = (TokenTable){
        .count = count, .starts = xcalloc(count + 1, sizeof(size_t)), .plain_lengths = xcalloc(count, 1)};
    for (size_t id = 0; id < count; id++) {
        tokenizer_decode(tokenizer, (int32_t)id, &table->bytes);
        table->starts[id + 1] = table->bytes.length;
    }
    SortedToken *tokens = xcalloc(count, sizeof *tokens);
    for (size_t id = 0; id < count; id++) {
        const char *bytes = buf_text(&table->bytes) + table->starts[id];
        size_t length = table->starts[id + 1] - table->starts[id];
        table->plain_lengths[id] = plain_length(bytes, length);
        if (length && length <= LONGEST_TOKEN)
            tokens[listed++] = (SortedToken){bytes, (uint32_t)length, (int32_t)id};
    }
    qsort(tokens, listed, sizeof *tokens, by_bytes);
    table->all = build_trie(tokens, listed);
    for (size_t i = 0; i < listed; i++)
        if (table->plain_lengths[tokens[i].id] == NOT_PLAIN)
            tokens[not_plain++] = tokens[i];
    table->not_plain = build_trie(tokens, not_plain);
    free(tokens);
}

void token_table_release(TokenTable *table) {
    buf_release(&table->bytes);
    free(table->starts);
    free(table->plain_lengths);
    free(table->all.nodes);
    free(table->not_plain.nodes);
    *table = (TokenTable){0};
}
