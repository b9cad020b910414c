/* Numbers texts from 0, in the order in which they are first seen. A zeroed one is empty. */
#pragma once

#include <stdint.h>

#include "common/util/buf.h"

typedef struct {
    Strings texts;
    uint32_t *slots; /* a number plus one, or 0 */
    size_t mask;
} StringTable;

#define NOT_IN_TABLE SIZE_MAX

/* `text` may be NULL, which has no number. */
size_t string_table_find(const StringTable *table, const char *text);
size_t string_table_add(StringTable *table, const char *text);
/* Its own copy of `text`, which lasts until release. NULL gives NULL. */
const char *string_table_keep(StringTable *table, const char *text);
void string_table_release(StringTable *table);
