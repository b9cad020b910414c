/* Splits a text at its added tokens, and passes the pieces between them to BPE or SentencePiece. */
#include "engine/tokenizer/tokenizer.h"

#include <ctype.h>
#include <string.h>

#include "common/util/alloc.h"

void tokens_add(Tokens *tokens, int32_t id) {
    if (id != NO_TOKEN)
        *PUSH(tokens->ids, tokens->count) = id;
}

bool tokenizer_init(Tokenizer *tokenizer, const Vocab *vocab, Error *err) {
    *tokenizer = (Tokenizer){.vocab = vocab};
    token_index_init(&tokenizer->index, &vocab->tokens);
    token_index_init(&tokenizer->rstrip_tokens, &vocab->rstrip_tokens);
    added_tokens_init(&tokenizer->added, vocab);
    if (vocab->pre_tokenizer)
        return bpe_init(tokenizer, err);
    spm_init(tokenizer);
    return true;
}

void tokenizer_encode(Tokenizer *tokenizer, const char *text, size_t length, unsigned flags, Tokens *out) {
    if ((flags & ENCODE_BOS) && tokenizer->vocab->add_bos)
        tokens_add(out, tokenizer->vocab->bos);
    for (size_t start = 0; start < length;) {
        size_t end = start, matched = 0;
        int32_t added = NO_TOKEN;
        for (; end < length; end++) {
            matched = added_tokens_match(&tokenizer->added, text + end, length - end, flags & ENCODE_CONTROL,
                                         &added);
            if (matched)
                break;
        }
        if (end > start && tokenizer->bpe)
            bpe_encode(tokenizer, text + start, end - start, out);
        else if (end > start)
            spm_encode(tokenizer, text + start, end - start, start == 0, out);
        tokens_add(out, added);
        start = end + matched;
        if (matched && token_index_find(&tokenizer->rstrip_tokens, text + end, matched) >= 0)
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
    token_index_release(&tokenizer->rstrip_tokens);
    added_tokens_release(&tokenizer->added);
    bpe_free(tokenizer->bpe);
    merger_release(&tokenizer->merger);
    buf_release(&tokenizer->scratch);
    *tokenizer = (Tokenizer){0};
}
