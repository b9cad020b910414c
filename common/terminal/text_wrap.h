/* Measures and wraps text for a terminal. Widths are in character cells, and text must be valid UTF-8. */
#pragma once

#include "common/util/buf.h"

/* The value of $COLUMNS, or else the terminal's width. It is SIZE_MAX if `fd` is not a terminal. */
size_t terminal_columns(int fd);

size_t text_width(const char *text);
/* How many bytes of `text` fit in `width`. */
size_t text_bytes_in_width(const char *text, size_t width);
/* The width of the widest word in `text`. */
size_t text_word_width(const char *text);

/* Breaks `text` at spaces, and adds at least one line to `lines`. A word that is too wide stays whole, so
 * that a path can still be copied. */
void text_wrap(const char *text, size_t width, Strings *lines);
/* Wraps `text` to `columns` and writes the lines: the first after `lead`, and the others after `indent`
 * spaces. */
void text_add_wrapped(Buf *out, const char *lead, size_t indent, const char *text, size_t columns);
