/* SentencePiece BPE: merges characters by the score of the token that they would form. A character without a
 * token falls back to byte tokens. */
#include <stdlib.h>
#include <string.h>

#include "common/util/text.h"
#include "common/util/utf8.h"
#include "engine/tokenizer/tokenizer.h"

/* U+2581, which stands for a space in SentencePiece's tokens. */
static const char METASPACE[] = "\xE2\x96\x81";

void spm_init(Tokenizer *tokenizer) {
    for (unsigned byte = 0; byte < 256; byte++) {
        char name[8];
        snprintf(name, sizeof name, "<0x%02X>", byte);
        tokenizer->byte_tokens[byte] = token_index_find(&tokenizer->index, name, strlen(name));
    }
}

static bool merge_by_score(const void *context, const MergeSymbol *left, const MergeSymbol *right,
                           SymbolMerge *merge) {
    const Tokenizer *tokenizer = context;
    merge->id = token_index_find(&tokenizer->index, left->text, left->length + right->length);
    if (merge->id == NO_TOKEN)
        return false;
    /* Gemma's runs of spaces are added tokens, which only merging can reach, since they are spelt with
     * U+2581. */
    TokenType type = tokenizer->vocab->types[merge->id];
    if (type != TOKEN_NORMAL && type != TOKEN_USER_DEFINED)
        return false;
    merge->rank = -tokenizer->vocab->scores[merge->id];
    return true;
}

static void add_symbol(const Tokenizer *tokenizer, const MergeSymbol *symbol, Tokens *out) {
    if (symbol->id != NO_TOKEN)
        tokens_add(out, symbol->id);
    else if (tokenizer->byte_tokens[(uint8_t)symbol->text[0]] == NO_TOKEN)
        tokens_add(out, tokenizer->vocab->unknown);
    else
        for (size_t i = 0; i < symbol->length; i++)
            tokens_add(out, tokenizer->byte_tokens[(uint8_t)symbol->text[i]]);
}

void spm_encode(Tokenizer *tokenizer, const char *text, size_t length, bool at_start, Tokens *out) {
    Buf *escaped = &tokenizer->scratch;
    buf_clear(escaped);
    SpacePrefix prefix = tokenizer->vocab->space_prefix;
    if (prefix == PREFIX_EACH_PART || (prefix == PREFIX_START_ONCE && at_start && text[0] != ' '))
        buf_puts(escaped, METASPACE);
    for (size_t i = 0; i < length; i++)
        if (text[i] == ' ')
            buf_puts(escaped, METASPACE);
        else
            buf_putc(escaped, text[i]);

    Merger *merger = &tokenizer->merger;
    merger->count = 0;
    for (size_t at = 0, size = 0; at < escaped->length; at += size) {
        int decoded = utf8_decode(escaped->data + at, escaped->length - at, NULL);
        size = decoded > 0 ? (size_t)decoded : 1;
        merger_add(merger, escaped->data + at, size,
                   token_index_find(&tokenizer->index, escaped->data + at, size));
    }
    merger_run(merger, merge_by_score, tokenizer);
    for (size_t i = 0; i < merger->count; i++)
        add_symbol(tokenizer, &merger->symbols[i], out);
}

void spm_decode(const char *token, TokenType type, Buf *out) {
    if (type == TOKEN_BYTE && text_after(token, "<0x")) {
        buf_putc(out, (char)strtol(token + 3, NULL, 16));
        return;
    }
    for (const char *space; (space = strstr(token, METASPACE)); token = space + strlen(METASPACE)) {
        buf_add(out, token, (size_t)(space - token));
        buf_putc(out, ' ');
    }
    buf_puts(out, token);
}
