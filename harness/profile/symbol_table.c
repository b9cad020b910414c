#include "harness/profile/symbol_table.h"

#include <limits.h>
#include <string.h>

#include "common/util/alloc.h"

void symbol_table_add(SymbolTable *table, Symbol symbol) {
    if (symbol.size && *symbol.name)
        *PUSH(table->items, table->count) = symbol;
}

/* The winner among symbols with one start comes last. */
static int by_start(const void *first, const void *second) {
    const Symbol *a = first, *b = second;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return a->rank != b->rank ? (a->rank > b->rank ? -1 : 1) : strcmp(b->name, a->name);
}

void symbol_table_sort(SymbolTable *table) {
    if (table->count)
        qsort(table->items, table->count, sizeof *table->items, by_start);
}

const char *symbol_table_find(const SymbolTable *table, uint64_t address) {
    size_t low = 0, high = table->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (table->items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    const Symbol *symbol = low ? &table->items[low - 1] : NULL;
    return symbol && address - symbol->start < symbol->size ? symbol->name : NULL;
}

void symbol_table_release(SymbolTable *table) {
    free(table->items);
    *table = (SymbolTable){0};
}

void symbol_table_add_perf_map(SymbolTable *table, char *text) {
    for (unsigned rank = UINT_MAX; text; rank--) {
        char *line = strsep(&text, "\n"), *after_start = NULL, *after_size = NULL;
        uint64_t start = strtoull(line, &after_start, 16), size = strtoull(after_start, &after_size, 16);
        if (after_start > line && after_size > after_start && *after_size == ' ')
            symbol_table_add(table, (Symbol){start, size, after_size + 1, rank});
    }
}

/* The header of a 64-bit, little-endian pclntab. Offsets count from its start. */
typedef struct {
    uint32_t magic;
    uint8_t padding[2], least_instruction_size, pointer_size;
    uint64_t function_count, file_count, text_start;
    uint64_t names_offset, units_offset, files_offset, values_offset, functions_offset;
} GoHeader;

static uint32_t u32_at(const uint8_t *bytes) {
    uint32_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

/* After `functions_offset` comes a pair of numbers for each function: the offset of its code, and that of its
 * record. One more number ends the last function. A record's second number is the offset of the name. */
bool symbol_table_add_go(SymbolTable *table, const uint8_t *bytes, size_t size, uint64_t text_start) {
    static const uint32_t GO_1_18 = 0xfffffff0, GO_1_20 = 0xfffffff1;
    GoHeader header;
    if (size < sizeof header)
        return false;
    memcpy(&header, bytes, sizeof header);
    if ((header.magic != GO_1_18 && header.magic != GO_1_20) || header.pointer_size != 8 ||
        header.names_offset >= size || header.functions_offset >= size ||
        header.function_count >= (size - header.functions_offset) / 8)
        return false;
    for (uint64_t i = 0; i < header.function_count; i++) {
        const uint8_t *pair = bytes + header.functions_offset + 8 * i;
        uint64_t start = u32_at(pair), end = u32_at(pair + 8);
        uint64_t record = header.functions_offset + u32_at(pair + 4);
        if (record + 8 > size || end < start)
            continue;
        uint64_t name = header.names_offset + u32_at(bytes + record + 4);
        if (name < size && memchr(bytes + name, '\0', size - name))
            symbol_table_add(table, (Symbol){text_start + start, end - start, (const char *)bytes + name, 0});
    }
    return true;
}
