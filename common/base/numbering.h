/* Numbers texts from 0, in the order in which they are first seen. A zeroed one is empty. */
#pragma once

#include <stdint.h>

#include "common/base/buf.h"

typedef struct {
    Strings texts;
    uint32_t *slots; /* a number plus one, or 0 */
    size_t mask;
} Numbering;

#define NOT_NUMBERED SIZE_MAX

/* `text` may be NULL, which has no number. */
size_t numbering_find(const Numbering *numbering, const char *text);
size_t numbering_add(Numbering *numbering, const char *text);
/* Its own copy of `text`, which lasts until release. NULL gives NULL. */
const char *numbering_keep(Numbering *numbering, const char *text);
void numbering_release(Numbering *numbering);
