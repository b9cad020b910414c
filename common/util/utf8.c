#include "common/util/utf8.h"

#include <string.h>

static const char REPLACEMENT[] = "\xEF\xBF\xBD";

int utf8_decode(const char *text, size_t length, uint32_t *code_point) {
    const uint8_t *bytes = (const uint8_t *)text;
    uint8_t lead = bytes[0];
    int size = lead < 0x80 ? 1 : lead < 0xC2 ? 0 : lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : lead < 0xF5 ? 4 : 0;
    if (!size)
        return UTF8_INVALID;
    uint32_t value = size == 1 ? lead : lead & (0x7FU >> size);
    /* The second byte's range rules out overlong forms, surrogates and values past U+10FFFF. */
    uint8_t low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
    uint8_t high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
    for (size_t i = 1; i < (size_t)size; i++, low = 0x80, high = 0xBF) {
        if (i == length)
            return UTF8_INCOMPLETE;
        if (bytes[i] < low || bytes[i] > high)
            return UTF8_INVALID;
        value = value << 6 | (bytes[i] & 0x3FU);
    }
    if (code_point)
        *code_point = value;
    return size;
}

size_t utf8_valid_length(const char *text, size_t length) {
    size_t at = 0;
    for (int size; at < length && (size = utf8_decode(text + at, length - at, NULL)) > 0;)
        at += (size_t)size;
    return at;
}

void utf8_encode(Buf *out, uint32_t code_point) {
    static const uint8_t LEADS[] = {0x00, 0xC0, 0xE0, 0xF0};
    int extra = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
    buf_putc(out, (char)(LEADS[extra] | code_point >> (6 * extra)));
    while (extra--)
        buf_putc(out, (char)(0x80 | (code_point >> (6 * extra) & 0x3F)));
}

size_t utf8_add_valid(Buf *out, const char *text, size_t length, bool more) {
    size_t at = 0;
    while (at < length) {
        size_t valid = utf8_valid_length(text + at, length - at);
        buf_add(out, text + at, valid);
        at += valid;
        if (at == length || (more && utf8_decode(text + at, length - at, NULL) == UTF8_INCOMPLETE))
            break;
        buf_puts(out, REPLACEMENT);
        at++;
    }
    return at;
}

void utf8_add_printable(Buf *out, const char *text, const char *kept) {
    for (size_t length = strlen(text), at = 0; at < length;) {
        uint32_t c = 0;
        int size = utf8_decode(text + at, length - at, &c);
        if (size <= 0)
            buf_puts(out, REPLACEMENT);
        else if ((c < 0x20 && !strchr(kept, (int)c)) || (c >= 0x7F && c < 0xA0))
            buf_putc(out, ' ');
        else
            buf_add(out, text + at, (size_t)size);
        at += size > 0 ? (size_t)size : 1;
    }
}

size_t utf8_count(const char *text) {
    size_t count = 0;
    for (; *text; text++)
        count += ((uint8_t)*text & 0xC0) != 0x80;
    return count;
}
