/* Byte-level BPE: splits the text into words with the pre-tokenizer's patterns, and then merges each word's
 * bytes in order of rank. */
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/utf8.h"
#include "engine/tokenizer/tokenizer.h"

enum { SYMBOL_LIMIT = 0x144 }; /* vocab_byte_symbol is always below this */

/* An entry in the hash table of merges. A rank of 0 means that the slot is empty. */
typedef struct {
    int32_t left, right, whole, rank;
} BpeMerge;

struct Bpe {
    pcre2_code *patterns[MOST_SPLIT_PATTERNS + 1];
    pcre2_match_data *match;
    BpeMerge *merges;
    size_t mask;
    int16_t symbol_bytes[SYMBOL_LIMIT];
};

static BpeMerge *merge_slot(const Bpe *bpe, int32_t left, int32_t right) {
    uint64_t key = (uint64_t)(uint32_t)left << 32 | (uint32_t)right;
    for (size_t at = key * UINT64_C(0x9E3779B97F4A7C15) >> 36;; at++) {
        BpeMerge *slot = &bpe->merges[at & bpe->mask];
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
            *merge_slot(bpe, ids[0], ids[1]) = (BpeMerge){ids[0], ids[1], ids[2], (int32_t)i + 1};
    }
}

/* Returns the token for exactly these bytes, or NO_TOKEN. */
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
    const PreTokenizer *pre_tokenizer = tokenizer->vocab->pre_tokenizer;
    for (size_t i = 0; i < MOST_SPLIT_PATTERNS && pre_tokenizer->patterns[i]; i++) {
        int code = 0;
        PCRE2_SIZE offset = 0;
        bpe->patterns[i] = pcre2_compile((PCRE2_SPTR)pre_tokenizer->patterns[i], PCRE2_ZERO_TERMINATED,
                                         PCRE2_UTF | PCRE2_UCP, &code, &offset, NULL);
        if (!bpe->patterns[i])
            return FAIL(err, "PCRE2 refuses the pattern of '%s' (error %d); it needs Unicode support",
                        pre_tokenizer->name, code);
        pcre2_jit_compile(bpe->patterns[i], PCRE2_JIT_COMPLETE);
    }
    bpe->match = pcre2_match_data_create(1, NULL);
    return true;
}

static bool merge_by_rank(const void *bpe, const MergeSymbol *left, const MergeSymbol *right,
                          SymbolMerge *candidate) {
    const BpeMerge *merge = merge_slot(bpe, left->id, right->id);
    candidate->rank = (float)merge->rank;
    candidate->id = merge->whole;
    return merge->rank != 0;
}

static void encode_word(Tokenizer *tokenizer, const char *text, size_t length, Tokens *out) {
    int32_t whole =
        tokenizer->vocab->pre_tokenizer->ignore_merges ? token_for_bytes(tokenizer, text, length) : NO_TOKEN;
    if (whole != NO_TOKEN) {
        tokens_add(out, whole);
        return;
    }
    Merger *merger = &tokenizer->merger;
    merger->count = 0;
    for (size_t i = 0; i < length; i++)
        if (tokenizer->byte_tokens[(uint8_t)text[i]] != NO_TOKEN)
            merger_add(merger, text + i, 1, tokenizer->byte_tokens[(uint8_t)text[i]]);
    merger_run(merger, merge_by_rank, tokenizer->bpe);
    for (size_t i = 0; i < merger->count; i++)
        tokens_add(out, merger->symbols[i].id);
}

/* Splits `text`, which must be valid UTF-8, with the first pattern. Both the matches and the text between
 * them go on to the next pattern. */
// NOLINTNEXTLINE(misc-no-recursion): the depth is the number of patterns
static void split(Tokenizer *tokenizer, pcre2_code *const *pattern, const char *text, size_t length,
                  Tokens *out) {
    if (length && !*pattern)
        encode_word(tokenizer, text, length, out);
    for (size_t at = 0; *pattern && at < length;) {
        pcre2_match_data *match = tokenizer->bpe->match;
        bool found =
            pcre2_match(*pattern, (PCRE2_SPTR)text, length, at, PCRE2_NO_UTF_CHECK, match, NULL) >= 0;
        const PCRE2_SIZE *offsets = pcre2_get_ovector_pointer(match);
        size_t start = found ? offsets[0] : length, end = found ? offsets[1] : length;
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
            encode_word(tokenizer, text + at, 1, out);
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
