/* Byte-level BPE: cut the text with the vocabulary's patterns, then merge each piece's bytes by rank. */
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/utf8.h"
#include "engine/tokenizer/tokenizer.h"

enum { SYMBOL_LIMIT = 0x144 }; /* every byte's symbol is below this */

/* A rank of 0 marks an empty slot. */
typedef struct {
    int32_t left, right, whole, rank;
} Merge;

struct Bpe {
    pcre2_code *patterns[MOST_SPLIT_PATTERNS + 1];
    pcre2_match_data *match;
    Merge *merges;
    size_t mask;
    int16_t symbol_bytes[SYMBOL_LIMIT];
};

static Merge *merge_slot(const Bpe *bpe, int32_t left, int32_t right) {
    uint64_t key = (uint64_t)(uint32_t)left << 32 | (uint32_t)right;
    for (size_t at = key * UINT64_C(0x9E3779B97F4A7C15) >> 36;; at++) {
        Merge *slot = &bpe->merges[at & bpe->mask];
        if (!slot->rank || (slot->left == left && slot->right == right))
            return slot;
    }
}

static void index_merges(Tokenizer *tokenizer) {
    Bpe *bpe = tokenizer->bpe;
    const Strings *merges = &tokenizer->vocab->merges;
    for (bpe->mask = 1; bpe->mask < 2 * merges->count;)
        bpe->mask = 2 * bpe->mask + 1;
    bpe->merges = xcalloc(bpe->mask + 1, sizeof *bpe->merges);
    for (size_t i = merges->count; i--;) {
        int32_t ids[3];
        if (token_index_merge(&tokenizer->index, merges->items[i], ids, &tokenizer->scratch))
            *merge_slot(bpe, ids[0], ids[1]) = (Merge){ids[0], ids[1], ids[2], (int32_t)i + 1};
    }
}

/* The token that stands for exactly these bytes. */
static int32_t token_for_bytes(Tokenizer *tokenizer, const char *bytes, size_t length) {
    buf_clear(&tokenizer->scratch);
    for (size_t i = 0; i < length; i++)
        utf8_encode(&tokenizer->scratch, vocab_byte_symbol((uint8_t)bytes[i]));
    return token_index_find(&tokenizer->index, tokenizer->scratch.data, tokenizer->scratch.length);
}

bool bpe_init(Tokenizer *tokenizer, Error *err) {
    Bpe *bpe = tokenizer->bpe = xcalloc(1, sizeof *bpe);
    memset(bpe->symbol_bytes, 0xFF, sizeof bpe->symbol_bytes);
    for (int byte = 0; byte < 256; byte++) {
        bpe->symbol_bytes[vocab_byte_symbol((uint8_t)byte)] = (int16_t)byte;
        tokenizer->byte_tokens[byte] = token_for_bytes(tokenizer, &(char){(char)byte}, 1);
    }
    index_merges(tokenizer);
    const Splitter *splitter = tokenizer->vocab->splitter;
    for (size_t i = 0; i < MOST_SPLIT_PATTERNS && splitter->patterns[i]; i++) {
        int code = 0;
        PCRE2_SIZE offset = 0;
        bpe->patterns[i] = pcre2_compile((PCRE2_SPTR)splitter->patterns[i], PCRE2_ZERO_TERMINATED,
                                         PCRE2_UTF | PCRE2_UCP, &code, &offset, NULL);
        if (!bpe->patterns[i])
            return FAIL(err, "PCRE2 refuses the pattern of '%s' (error %d); it needs Unicode support",
                        splitter->name, code);
        pcre2_jit_compile(bpe->patterns[i], PCRE2_JIT_COMPLETE);
    }
    bpe->match = pcre2_match_data_create(1, NULL);
    return true;
}

static bool join_by_rank(const void *bpe, const Symbol *left, const Symbol *right, Join *join) {
    const Merge *merge = merge_slot(bpe, left->id, right->id);
    join->rank = (float)merge->rank;
    join->id = merge->whole;
    return merge->rank != 0;
}

static void encode_piece(Tokenizer *tokenizer, const char *text, size_t length, Tokens *out) {
    int32_t whole =
        tokenizer->vocab->splitter->whole_words ? token_for_bytes(tokenizer, text, length) : NO_TOKEN;
    if (whole != NO_TOKEN) {
        tokens_add(out, whole);
        return;
    }
    Merger *merger = &tokenizer->merger;
    merger->count = 0;
    for (size_t i = 0; i < length; i++)
        if (tokenizer->byte_tokens[(uint8_t)text[i]] != NO_TOKEN)
            merger_add(merger, text + i, 1, tokenizer->byte_tokens[(uint8_t)text[i]]);
    merger_run(merger, join_by_rank, tokenizer->bpe);
    for (size_t i = 0; i < merger->count; i++)
        tokens_add(out, merger->symbols[i].id);
}

/* Both the matches and the text between them go on to the next pattern. `text` is valid UTF-8. */
// NOLINTNEXTLINE(misc-no-recursion): the depth is the number of patterns
static void split(Tokenizer *tokenizer, pcre2_code *const *pattern, const char *text, size_t length,
                  Tokens *out) {
    if (length && !*pattern)
        encode_piece(tokenizer, text, length, out);
    for (size_t at = 0; *pattern && at < length;) {
        pcre2_match_data *match = tokenizer->bpe->match;
        bool found =
            pcre2_match(*pattern, (PCRE2_SPTR)text, length, at, PCRE2_NO_UTF_CHECK, match, NULL) >= 0;
        const PCRE2_SIZE *span = pcre2_get_ovector_pointer(match);
        size_t start = found ? span[0] : length, end = found ? span[1] : length;
        split(tokenizer, pattern + 1, text + at, start - at, out);
        split(tokenizer, pattern + 1, text + start, end - start, out);
        at = end;
    }
}

void bpe_encode(Tokenizer *tokenizer, const char *text, size_t length, Tokens *out) {
    for (size_t at = 0; at < length; at++) {
        size_t valid = utf8_valid_length(text + at, length - at);
        split(tokenizer, tokenizer->bpe->patterns, text + at, valid, out);
        at += valid;
        if (at < length)
            encode_piece(tokenizer, text + at, 1, out);
    }
}

void bpe_decode(const Tokenizer *tokenizer, const char *token, Buf *out) {
    for (size_t length = strlen(token), at = 0; at < length;) {
        uint32_t symbol = SYMBOL_LIMIT;
        int decoded = utf8_decode(token + at, length - at, &symbol);
        size_t size = decoded > 0 ? (size_t)decoded : 1;
        if (symbol < SYMBOL_LIMIT && tokenizer->bpe->symbol_bytes[symbol] >= 0)
            buf_putc(out, (char)tokenizer->bpe->symbol_bytes[symbol]);
        else
            buf_add(out, token + at, size);
        at += size;
    }
}

void bpe_free(Bpe *bpe) {
    if (!bpe)
        return;
    for (size_t i = 0; i < MOST_SPLIT_PATTERNS; i++)
        pcre2_code_free(bpe->patterns[i]);
    pcre2_match_data_free(bpe->match);
    free(bpe->merges);
    free(bpe);
}
