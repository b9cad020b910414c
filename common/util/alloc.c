#include "common/util/alloc.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void *or_abort(void *memory) {
    if (!memory) {
        fputs("out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *xcalloc(size_t count, size_t size) {
    return or_abort(calloc(count ? count : 1, size ? size : 1));
}

void *xrealloc(void *memory, size_t size) {
    return or_abort(realloc(memory, size ? size : 1));
}

char *xstrdup(const char *text) {
    return text ? or_abort(strdup(text)) : NULL;
}

char *xstrndup(const char *text, size_t length) {
    return or_abort(strndup(text, length));
}

char *xprintf(const char *format, ...) {
    va_list args;
    va_start(args, format);
    char *text = NULL;
    int length = vasprintf(&text, format, args);
    va_end(args);
    return or_abort(length < 0 ? NULL : text);
}

void *array_grow(void *array, size_t count, size_t size) {
    bool full = (count & (count - 1)) == 0; /* zero or a power of two */
    if (full || !array)
        array = xrealloc(array, (count ? 2 * count : 1) * size);
    memset((char *)array + count * size, 0, size);
    return array;
}
