/* Allocation for small bookkeeping, which aborts the program when memory is gone. Anything as large as a
 * model goes through common/os/page_alloc.h, which reports a failure. */
#pragma once

#include <stddef.h>
#include <stdlib.h>

#include "common/util/error.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

__attribute__((returns_nonnull)) void *xcalloc(size_t count, size_t size);
__attribute__((returns_nonnull)) void *xrealloc(void *memory, size_t size);
/* NULL gives NULL. */
char *xstrdup(const char *text);
__attribute__((returns_nonnull)) char *xstrndup(const char *text, size_t length);
__attribute__((returns_nonnull)) char *xprintf(const char *format, ...) PRINTF_LIKE(1, 2);

/* Makes room for one zeroed element after the first `count`. The capacity is always the next power of two,
 * and is not stored, so the array must have been grown only by this function. */
__attribute__((returns_nonnull)) void *array_grow(void *array, size_t count, size_t size);

/* Appends a zeroed element and gives its address. */
#define PUSH(array, count) ((array) = array_grow((array), (count), sizeof *(array)), &(array)[(count)++])

static inline size_t divide_up(size_t value, size_t step) {
    return (value + step - 1) / step;
}

static inline size_t round_up(size_t value, size_t step) {
    return divide_up(value, step) * step;
}
