/* UTF-8: reading, writing, and making arbitrary bytes safe to show. */
#pragma once

#include <stdint.h>

#include "common/util/buf.h"

enum { UTF8_INVALID = 0, UTF8_INCOMPLETE = -1 };

/* The length of the character at `text`, or UTF8_INVALID, or UTF8_INCOMPLETE if `length` bytes are a
 * valid start of one. `code_point` may be NULL. */
int utf8_decode(const char *text, size_t length, uint32_t *code_point);
/* The length of the longest valid prefix. */
size_t utf8_valid_length(const char *text, size_t length);
void utf8_encode(Buf *out, uint32_t code_point);
/* Adds `text` with U+FFFD in place of each invalid byte. With `more`, an unfinished last character is
 * left out. Returns the number of bytes consumed. */
size_t utf8_add_valid(Buf *out, const char *text, size_t length, bool more);
/* Adds `text` so that it cannot steer a terminal: valid, and with a space for each control character
 * that is not in `kept`. */
void utf8_add_printable(Buf *out, const char *text, const char *kept);
/* The number of characters. */
size_t utf8_count(const char *text);
