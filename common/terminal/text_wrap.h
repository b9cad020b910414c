/* Fitting text to a terminal. Widths are in character cells, and text must be valid UTF-8. */
#pragma once

#include "common/util/buf.h"

/* $COLUMNS or the terminal's width, and SIZE_MAX if `fd` is no terminal. */
size_t terminal_columns(int fd);

size_t text_width(const char *text);
/* How many bytes of `text` fit in `width`. */
size_t text_bytes_in_width(const char *text, size_t width);
/* The width of its widest word. */
size_t text_word_width(const char *text);

/* Adds at least one line, broken at spaces. A word that is too wide stays whole, so that a path can still
 * be copied. */
void text_wrap(const char *text, size_t width, Strings *lines);
/* Writes those lines: the first after `lead`, and the others after `indent` spaces. */
void text_add_wrapped(Buf *out, const char *lead, size_t indent, const char *text, size_t columns);
