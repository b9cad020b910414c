/* A hash table that gives each distinct string a number, from 0 in the order in which they were added. A
 * zeroed StringTable is empty. */
#pragma once

#include <stdint.h>

#include "common/util/buf.h"

typedef struct {
    Strings texts;
    uint32_t *slots; /* a string's number plus one, or 0 for an empty slot */
    size_t mask;     /* the count of slots minus one */
} StringTable;

#define NOT_IN_TABLE SIZE_MAX

/* The number of `text`, or NOT_IN_TABLE. `text` may be NULL, which is never in the table. */
size_t string_table_find(const StringTable *table, const char *text);
/* The number of `text`, which is added if it is new. */
size_t string_table_add(StringTable *table, const char *text);
/* Adds `text` and returns the table's copy, which lasts until the table is released. NULL gives NULL. */
const char *string_table_keep(StringTable *table, const char *text);
void string_table_release(StringTable *table);
