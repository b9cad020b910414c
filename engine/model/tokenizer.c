#include "engine/model/tokenizer.h"

#include <ctype.h>
#include <string.h>

#include "common/base/alloc.h"

void tokens_add(Tokens *tokens, int32_t id) {
    if (id != NO_TOKEN)
        *PUSH(tokens->ids, tokens->count) = id;
}

bool tokenizer_init(Tokenizer *tokenizer, const Vocab *vocab, Error *err) {
    *tokenizer = (Tokenizer){.vocab = vocab};
    token_index_init(&tokenizer->index, &vocab->tokens);
    for (size_t id = 0; id < vocab->tokens.count; id++) {
        TokenType type = vocab->types[id];
        uint8_t first = (uint8_t)vocab->tokens.items[id][0];
        if (first && (type == TOKEN_CONTROL || type == TOKEN_USER_DEFINED || type == TOKEN_UNKNOWN)) {
            tokens_add(&tokenizer->added, (int32_t)id);
            tokenizer->starts_added[first] = true;
        }
    }
    if (vocab->splitter)
        return bpe_init(tokenizer, err);
    spm_init(tokenizer);
    return true;
}

/* The length of the longest added token at `text`, or 0. */
static size_t match_added(const Tokenizer *tokenizer, const char *text, size_t room, unsigned flags,
                          int32_t *id) {
    size_t longest = 0;
    for (size_t i = 0; tokenizer->starts_added[(uint8_t)*text] && i < tokenizer->added.count; i++) {
        int32_t candidate = tokenizer->added.ids[i];
        const char *token = tokenizer->vocab->tokens.items[candidate];
        size_t length = strlen(token);
        bool allowed = (flags & ENCODE_CONTROL) || tokenizer->vocab->types[candidate] == TOKEN_USER_DEFINED;
        if (allowed && length > longest && length <= room && memcmp(text, token, length) == 0) {
            longest = length;
            *id = candidate;
        }
    }
    return longest;
}

void tokenizer_encode(Tokenizer *tokenizer, const char *text, size_t length, unsigned flags, Tokens *out) {
    if ((flags & ENCODE_BOS) && tokenizer->vocab->add_bos)
        tokens_add(out, tokenizer->vocab->bos);
    for (size_t start = 0; start < length;) {
        size_t end = start, matched = 0;
        int32_t added = NO_TOKEN;
        while (end < length && !(matched = match_added(tokenizer, text + end, length - end, flags, &added)))
            end++;
        if (end > start && tokenizer->bpe)
            bpe_encode(tokenizer, text + start, end - start, out);
        else if (end > start)
            spm_encode(tokenizer, text + start, end - start, start == 0, out);
        tokens_add(out, added);
        start = end + matched;
        if (matched && strings_contain(&tokenizer->vocab->stripping, tokenizer->vocab->tokens.items[added]))
            while (start < length && isspace((unsigned char)text[start]))
                start++;
    }
}

void tokenizer_decode(const Tokenizer *tokenizer, int32_t id, Buf *out) {
    const char *token = tokenizer->vocab->tokens.items[id];
    TokenType type = tokenizer->vocab->types[id];
    if (type == TOKEN_CONTROL || type == TOKEN_UNKNOWN || type == TOKEN_UNUSED)
        return;
    if (!tokenizer->bpe)
        spm_decode(token, type, out);
    else if (type == TOKEN_USER_DEFINED)
        buf_puts(out, token);
    else
        bpe_decode(tokenizer, token, out);
}

void tokenizer_release(Tokenizer *tokenizer) {
    token_index_release(&tokenizer->index);
    free(tokenizer->added.ids);
    bpe_free(tokenizer->bpe);
    merger_release(&tokenizer->merger);
    buf_release(&tokenizer->scratch);
    *tokenizer = (Tokenizer){0};
}
