#include "common/util/buf.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "common/util/alloc.h"

static void reserve(Buf *buf, size_t extra) {
    if (buf->data && buf->length + extra < buf->capacity)
        return;
    buf->capacity = MAX(2 * buf->capacity, buf->length + extra + 64);
    buf->data = xrealloc(buf->data, buf->capacity);
}

void buf_add(Buf *buf, const void *bytes, size_t length) {
    reserve(buf, length);
    if (length)
        memcpy(buf->data + buf->length, bytes, length);
    buf->length += length;
    buf->data[buf->length] = '\0';
}

void buf_puts(Buf *buf, const char *text) {
    buf_add(buf, text, strlen(text));
}

void buf_putc(Buf *buf, char byte) {
    buf_add(buf, &byte, 1);
}

void buf_printf(Buf *buf, const char *format, ...) {
    va_list args;
    va_start(args, format);
    int length = vsnprintf(NULL, 0, format, args);
    va_end(args);
    if (length < 0)
        return;
    reserve(buf, (size_t)length);
    va_start(args, format);
    vsnprintf(buf->data + buf->length, (size_t)length + 1, format, args);
    va_end(args);
    buf->length += (size_t)length;
}

const char *buf_text(const Buf *buf) {
    return buf->data ? buf->data : "";
}

void buf_drop(Buf *buf, size_t length) {
    if (!length)
        return;
    buf->length -= length;
    memmove(buf->data, buf->data + length, buf->length + 1);
}

void buf_clear(Buf *buf) {
    buf_drop(buf, buf->length);
}

char *buf_take(Buf *buf) {
    char *text = buf->data ? buf->data : xstrdup("");
    *buf = (Buf){0};
    return text;
}

void buf_release(Buf *buf) {
    free(buf->data);
    *buf = (Buf){0};
}

void strings_adopt(Strings *list, char *text) {
    *PUSH(list->items, list->count) = text;
}

void strings_add(Strings *list, const char *text) {
    strings_adopt(list, xstrdup(text));
}

void strings_add_all(Strings *list, const Strings *others) {
    for (size_t i = 0; i < others->count; i++)
        strings_add(list, others->items[i]);
}

void strings_split(Strings *list, const char *text, const char *separators) {
    for (text += strspn(text, separators); *text; text += strspn(text, separators)) {
        size_t length = strcspn(text, separators);
        strings_adopt(list, xstrndup(text, length));
        text += length;
    }
}

bool strings_contain(const Strings *list, const char *text) {
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i], text) == 0)
            return true;
    return false;
}

char *strings_join(const Strings *list, const char *separator) {
    Buf joined = {0};
    for (size_t i = 0; i < list->count; i++)
        buf_printf(&joined, "%s%s", i ? separator : "", list->items[i]);
    return buf_take(&joined);
}

void strings_release(Strings *list) {
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (Strings){0};
}
