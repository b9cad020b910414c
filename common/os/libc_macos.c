#include "common/os/libc_macos.h"

#include <stdbool.h>
#include <string.h>

void *memrchr(const void *bytes, int wanted, size_t size) {
    const unsigned char *all = bytes;
    while (size--)
        if (all[size] == (unsigned char)wanted)
            return (void *)(all + size);
    return NULL;
}

int strverscmp(const char *a, const char *b) {
    static const char DIGITS[] = "0123456789";
    size_t same = 0;
    while (a[same] && a[same] == b[same])
        same++;
    size_t more_a = strspn(a + same, DIGITS), more_b = strspn(b + same, DIGITS);
    bool in_number = (more_a && more_b) || (same && strchr(DIGITS, a[same - 1]));
    if (in_number && more_a != more_b)
        return more_a < more_b ? -1 : 1;
    return strcmp(a + same, b + same);
}
