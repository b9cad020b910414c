/* Buf is growable text, and Strings is a growable list of strings. A zeroed value of either is empty and
 * valid. */
#pragma once

#include <stddef.h>

#include "common/util/error.h"

/* `data` ends in a NUL that `length` does not count, or is NULL before the first addition. */
typedef struct {
    char *data;
    size_t length;
    size_t capacity;
} Buf;

void buf_add(Buf *buf, const void *bytes, size_t length);
void buf_puts(Buf *buf, const char *text);
void buf_putc(Buf *buf, char byte);
void buf_printf(Buf *buf, const char *format, ...) PRINTF_LIKE(2, 3);
/* The text, which is "" and not NULL before the first addition. */
const char *buf_text(const Buf *buf);
/* Removes the first `length` bytes. */
void buf_drop(Buf *buf, size_t length);
/* Empties the buffer and keeps its memory. */
void buf_clear(Buf *buf);
/* Hands the text to the caller to free, and leaves the buffer zeroed. */
char *buf_take(Buf *buf);
void buf_release(Buf *buf);

/* The list owns its strings. */
typedef struct {
    char **items;
    size_t count;
} Strings;

void strings_add(Strings *list, const char *text);
void strings_add_all(Strings *list, const Strings *others);
/* Adds `text` itself, which the list will free. */
void strings_adopt(Strings *list, char *text);
/* Adds the pieces of `text` between any of `separators`, leaving out empty ones. */
void strings_split(Strings *list, const char *text, const char *separators);
bool strings_contain(const Strings *list, const char *text);
/* The caller frees the result. */
char *strings_join(const Strings *list, const char *separator);
void strings_release(Strings *list);
