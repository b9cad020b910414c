/* Converts text to tokens and back. A Tokenizer borrows its Vocab, and may be used by only one thread at a
 * time. */
#pragma once

#include "common/modelfile/token_index.h"
#include "common/modelfile/vocab.h"
#include "engine/tokenizer/added_tokens.h"
#include "engine/tokenizer/merger.h"

/* A growing list of token ids. Free `ids` when done. */
typedef struct {
    int32_t *ids;
    size_t count;
} Tokens;

typedef struct Bpe Bpe;

typedef struct {
    const Vocab *vocab;
    TokenIndex index;
    int32_t byte_tokens[256]; /* NO_TOKEN where a byte has none */
    AddedTokens added;
    TokenIndex rstrip_tokens;
    Bpe *bpe; /* NULL for SentencePiece */
    Merger merger;
    Buf scratch;
} Tokenizer;

enum {
    ENCODE_BOS = 1,     /* start with BOS, if the vocabulary asks for that */
    ENCODE_CONTROL = 2, /* read texts such as "<|im_end|>" as control tokens */
};

/* Release `tokenizer` afterwards, even on failure. */
bool tokenizer_init(Tokenizer *tokenizer, const Vocab *vocab, Error *err);
/* Appends the text's tokens to `out`. Any bytes are accepted; bytes that the vocabulary cannot express are
 * dropped. */
void tokenizer_encode(Tokenizer *tokenizer, const char *text, size_t length, unsigned flags, Tokens *out);
/* Appends the token's bytes, which may be only part of a character. A control token appends nothing. */
void tokenizer_decode(const Tokenizer *tokenizer, int32_t id, Buf *out);
void tokenizer_release(Tokenizer *tokenizer);

/* The rest of this header is shared by tokenizer.c and the two algorithms, in bpe.c and sentencepiece.c. */

void tokens_add(Tokens *tokens, int32_t id);

bool bpe_init(Tokenizer *tokenizer, Error *err);
void bpe_encode(Tokenizer *tokenizer, const char *text, size_t length, Tokens *out);
void bpe_decode(const Tokenizer *tokenizer, const char *token, Buf *out);
void bpe_free(Bpe *bpe);

void spm_init(Tokenizer *tokenizer);
void spm_encode(Tokenizer *tokenizer, const char *text, size_t length, bool at_start, Tokens *out);
void spm_decode(const char *token, TokenType type, Buf *out);
