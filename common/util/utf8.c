#include "common/util/utf8.h"

#include <string.h>
#include <utf8proc.h>

enum { LONGEST_CHARACTER = 4, REPLACEMENT_CHARACTER = 0xFFFD };

/* Whether `text` becomes a character when `continuation` bytes are added to it. */
static bool can_be_completed(const char *text, size_t length, uint8_t continuation) {
    uint8_t bytes[LONGEST_CHARACTER];
    memset(bytes, continuation, sizeof bytes);
    memcpy(bytes, text, length);
    utf8proc_int32_t ignored;
    return utf8proc_iterate(bytes, sizeof bytes, &ignored) > 0;
}

int utf8_decode(const char *text, size_t length, uint32_t *code_point) {
    utf8proc_int32_t decoded;
    utf8proc_ssize_t size = utf8proc_iterate((const uint8_t *)text, (utf8proc_ssize_t)length, &decoded);
    if (size > 0) {
        if (code_point)
            *code_point = (uint32_t)decoded;
        return (int)size;
    }
    /* utf8proc does not tell an unfinished character from an invalid one. Every valid start can be completed
     * with the lowest continuation byte or with the highest. */
    if (length < LONGEST_CHARACTER &&
        (can_be_completed(text, length, 0x80) || can_be_completed(text, length, 0xBF)))
        return UTF8_INCOMPLETE;
    return UTF8_INVALID;
}

size_t utf8_next(const char *text, size_t length, uint32_t *code_point) {
    *code_point = REPLACEMENT_CHARACTER;
    int size = utf8_decode(text, length, code_point);
    return size > 0 ? (size_t)size : 1;
}

size_t utf8_valid_length(const char *text, size_t length) {
    size_t at = 0;
    while (at < length) {
        int size = utf8_decode(text + at, length - at, NULL);
        if (size <= 0)
            break;
        at += (size_t)size;
    }
    return at;
}

void utf8_encode(Buf *out, uint32_t code_point) {
    uint8_t bytes[LONGEST_CHARACTER];
    buf_add(out, bytes, (size_t)utf8proc_encode_char((utf8proc_int32_t)code_point, bytes));
}

size_t utf8_add_valid(Buf *out, const char *text, size_t length, bool more_follows) {
    size_t at = 0;
    while (at < length) {
        size_t valid = utf8_valid_length(text + at, length - at);
        buf_add(out, text + at, valid);
        at += valid;
        if (at == length || (more_follows && utf8_decode(text + at, length - at, NULL) == UTF8_INCOMPLETE))
            break;
        utf8_encode(out, REPLACEMENT_CHARACTER);
        at++;
    }
    return at;
}

void utf8_add_printable(Buf *out, const char *text, const char *kept) {
    for (size_t length = strlen(text), at = 0; at < length;) {
        uint32_t code_point;
        at += utf8_next(text + at, length - at, &code_point);
        bool is_control = utf8proc_category((utf8proc_int32_t)code_point) == UTF8PROC_CATEGORY_CC;
        utf8_encode(out, is_control && !strchr(kept, (int)code_point) ? ' ' : code_point);
    }
}

size_t utf8_count(const char *text) {
    size_t count = 0;
    for (size_t length = strlen(text), at = 0; at < length; count++) {
        uint32_t ignored;
        at += utf8_next(text + at, length - at, &ignored);
    }
    return count;
}
