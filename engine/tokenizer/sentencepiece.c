/* SentencePiece BPE: merge characters by the score of the token that they would make, and spell what has
 * no token in bytes. */
#include <stdlib.h>
#include <string.h>

#include "common/util/text.h"
#include "common/util/utf8.h"
#include "engine/tokenizer/tokenizer.h"

static const char SPACE_MARK[] = "\xE2\x96\x81";

void spm_init(Tokenizer *tokenizer) {
    for (unsigned byte = 0; byte < 256; byte++) {
        char name[8];
        snprintf(name, sizeof name, "<0x%02X>", byte);
        tokenizer->byte_tokens[byte] = token_index_find(&tokenizer->index, name, strlen(name));
    }
}

static bool join_by_score(const void *context, const Symbol *left, const Symbol *right, Join *join) {
    const Tokenizer *tokenizer = context;
    join->id = token_index_find(&tokenizer->index, left->text, left->length + right->length);
    if (join->id == NO_TOKEN || tokenizer->vocab->types[join->id] != TOKEN_NORMAL)
        return false;
    join->rank = -tokenizer->vocab->scores[join->id];
    return true;
}

static void add_symbol(const Tokenizer *tokenizer, const Symbol *symbol, Tokens *out) {
    if (symbol->id != NO_TOKEN)
        tokens_add(out, symbol->id);
    else if (tokenizer->byte_tokens[(uint8_t)symbol->text[0]] == NO_TOKEN)
        tokens_add(out, tokenizer->vocab->unknown);
    else
        for (size_t i = 0; i < symbol->length; i++)
            tokens_add(out, tokenizer->byte_tokens[(uint8_t)symbol->text[i]]);
}

void spm_encode(Tokenizer *tokenizer, const char *text, size_t length, bool at_start, Tokens *out) {
    Buf *marked = &tokenizer->scratch;
    buf_clear(marked);
    SpacePrefix prefix = tokenizer->vocab->space_prefix;
    if (prefix == PREFIX_EACH_PART || (prefix == PREFIX_START_ONCE && at_start && text[0] != ' '))
        buf_puts(marked, SPACE_MARK);
    for (size_t i = 0; i < length; i++)
        if (text[i] == ' ')
            buf_puts(marked, SPACE_MARK);
        else
            buf_putc(marked, text[i]);

    Merger *merger = &tokenizer->merger;
    merger->count = 0;
    for (size_t at = 0, size = 0; at < marked->length; at += size) {
        int decoded = utf8_decode(marked->data + at, marked->length - at, NULL);
        size = decoded > 0 ? (size_t)decoded : 1;
        merger_add(merger, marked->data + at, size,
                   token_index_find(&tokenizer->index, marked->data + at, size));
    }
    merger_run(merger, join_by_score, tokenizer);
    for (size_t i = 0; i < merger->count; i++)
        add_symbol(tokenizer, &merger->symbols[i], out);
}

void spm_decode(const char *token, TokenType type, Buf *out) {
    if (type == TOKEN_BYTE && text_after(token, "<0x")) {
        buf_putc(out, (char)strtol(token + 3, NULL, 16));
        return;
    }
    for (const char *mark; (mark = strstr(token, SPACE_MARK)); token = mark + strlen(SPACE_MARK)) {
        buf_add(out, token, (size_t)(mark - token));
        buf_putc(out, ' ');
    }
    buf_puts(out, token);
}
