/* Reads and writes UTF-8 with utf8proc, and makes arbitrary bytes safe to show. */
#pragma once

#include <stdint.h>

#include "common/util/buf.h"

enum { UTF8_INVALID = 0, UTF8_INCOMPLETE = -1 };

/* Returns the length in bytes of the character at `text`, or UTF8_INVALID, or UTF8_INCOMPLETE if the `length`
 * bytes are a valid start of a character. `length` is at least 1. `code_point` may be NULL. */
int utf8_decode(const char *text, size_t length, uint32_t *code_point);
/* Like utf8_decode, but it reads a byte that starts no whole character as U+FFFD, of length 1. */
size_t utf8_next(const char *text, size_t length, uint32_t *code_point);
/* The length of the longest prefix that is valid UTF-8. */
size_t utf8_valid_length(const char *text, size_t length);
void utf8_encode(Buf *out, uint32_t code_point);
/* Adds `text` with U+FFFD in place of each invalid byte, and returns the number of bytes consumed. If
 * `more_follows`, an unfinished last character is not consumed. */
size_t utf8_add_valid(Buf *out, const char *text, size_t length, bool more_follows);
/* Adds `text` so that it cannot send commands to a terminal: as valid UTF-8, with a space in place of each
 * control character that is not in `kept`. */
void utf8_add_printable(Buf *out, const char *text, const char *kept);
/* The number of characters in `text`. */
size_t utf8_count(const char *text);
