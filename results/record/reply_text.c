#include "results/record/reply_text.h"

#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "common/util/utf8.h"

/* Fewer tokens than this repeat by chance, as in "...". */
enum { FEWEST_REPEATED_TOKENS = 4 };
enum { REPLACEMENT_CHARACTER = 0xFFFD };

void reply_text_add(ReplyText *reply, const char *piece) {
    buf_puts(&reply->kept, piece);
}

/* The last character is excused if others precede it, since the token limit can cut a character in two. */
static bool is_invalid(const char *text, size_t length) {
    for (size_t at = 0; at < length;) {
        uint32_t code = 0;
        int size = utf8_decode(text + at, length - at, &code);
        bool is_control = code < ' ' && code != '\n' && code != '\r' && code != '\t';
        if (size == UTF8_INCOMPLETE)
            return at == 0;
        if (size == UTF8_INVALID || is_control)
            return true;
        if (code == REPLACEMENT_CHARACTER && (at == 0 || at + (size_t)size < length))
            return true;
        at += (size_t)size;
    }
    return false;
}

/* Whether the last three quarters of the text repeat a piece of about one token's length. The first quarter
 * is left out because a fault in decoding often spares the first token. */
static bool is_repeated(const char *text, size_t length, size_t tokens) {
    const char *tail = text + length / 4;
    size_t rest = length - length / 4, longest = MAX(3 * length / (2 * MAX(tokens, 1)), 1);
    for (size_t period = 1; tokens >= FEWEST_REPEATED_TOKENS && period <= MIN(longest, rest / 3); period++)
        if (memcmp(tail, tail + period, rest - period) == 0)
            return true;
    return false;
}

static TextFault fault_of(const char *text, size_t length, size_t tokens) {
    if (strspn(text, " \t\r\n") == length)
        return TEXT_EMPTY;
    if (is_invalid(text, length))
        return TEXT_INVALID;
    return is_repeated(text, length, tokens) ? TEXT_REPEATED : TEXT_SOUND;
}

void reply_text_close(ReplyText *reply, size_t tokens) {
    const char *text = buf_text(&reply->kept);
    reply->bytes = reply->kept.length;
    reply->hash = hash_bytes(text, reply->bytes);
    reply->fault = fault_of(text, reply->bytes, tokens);
    if (reply->bytes <= TEXT_KEPT_BYTES)
        return;
    Buf beginning = {0};
    buf_add(&beginning, text, TEXT_KEPT_BYTES);
    buf_release(&reply->kept);
    reply->kept = beginning;
}

const char *reply_text_fault_name(TextFault fault) {
    static const char *const NAMES[] = {NULL, "repeated", "invalid", "empty"};
    return NAMES[fault];
}

bool reply_texts_are_equal(const ReplyText *a, const ReplyText *b) {
    return a->bytes && text_equal(a->hash.hex, b->hash.hex);
}

size_t reply_texts_shared_prefix(const ReplyText *a, const ReplyText *b) {
    size_t length = MIN(a->kept.length, b->kept.length);
    return memcmp(buf_text(&a->kept), buf_text(&b->kept), length) == 0 ? length : 0;
}

void reply_text_release(ReplyText *reply) {
    buf_release(&reply->kept);
}
