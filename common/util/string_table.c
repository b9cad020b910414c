#include "common/util/string_table.h"

#include <string.h>
#include <xxhash.h>

#include "common/util/alloc.h"

static uint32_t *slot_of(const StringTable *table, const char *text) {
    size_t at = XXH3_64bits(text, strlen(text)) & table->mask;
    while (table->slots[at] && strcmp(table->texts.items[table->slots[at] - 1], text) != 0)
        at = (at + 1) & table->mask;
    return &table->slots[at];
}

size_t string_table_find(const StringTable *table, const char *text) {
    if (!text || !table->slots)
        return NOT_IN_TABLE;
    uint32_t slot = *slot_of(table, text);
    return slot ? slot - 1 : NOT_IN_TABLE;
}

size_t string_table_add(StringTable *table, const char *text) {
    Strings *texts = &table->texts;
    if (!table->slots || 2 * texts->count > table->mask) {
        free(table->slots);
        table->mask = 2 * MAX(table->mask, 31) + 1;
        table->slots = xcalloc(table->mask + 1, sizeof *table->slots);
        for (size_t i = 0; i < texts->count; i++)
            *slot_of(table, texts->items[i]) = (uint32_t)i + 1;
    }
    uint32_t *slot = slot_of(table, text);
    if (!*slot) {
        strings_add(texts, text);
        *slot = (uint32_t)texts->count;
    }
    return *slot - 1;
}

const char *string_table_keep(StringTable *table, const char *text) {
    if (!text)
        return NULL;
    size_t number = string_table_add(table, text);
    return table->texts.items[number];
}

void string_table_release(StringTable *table) {
    strings_release(&table->texts);
    free(table->slots);
    *table = (StringTable){0};
}
