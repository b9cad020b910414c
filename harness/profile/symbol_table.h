/* A table of the functions in some code, by address. A zeroed table is empty. Add the symbols, sort the
 * table, and then look addresses up. */
#pragma once

#include "common/util/buf.h"

#include <stdint.h>

typedef struct {
    uint64_t start, size;
    const char *name; /* borrowed */
    unsigned rank;    /* among symbols with one start, the lowest rank wins */
} Symbol;

typedef struct {
    Symbol *items;
    size_t count;
} SymbolTable;

void symbol_table_add(SymbolTable *table, Symbol symbol);
void symbol_table_sort(SymbolTable *table);
/* The name of the function that covers the address, or NULL. */
const char *symbol_table_find(const SymbolTable *table, uint64_t address);
void symbol_table_release(SymbolTable *table);

/* Adds the lines "START SIZE NAME" of a JIT compiler's perf map. The names point into `text`, which is
 * changed. Where an address was used again, the later line wins. */
void symbol_table_add_perf_map(SymbolTable *table, char *text);
/* Adds the functions of a Go program's pclntab, in the format of Go 1.18 and later. The names point into
 * `bytes`, which may be damaged. `text_start` is the address of the program's first Go function. Returns
 * false if the bytes are no such table. */
bool symbol_table_add_go(SymbolTable *table, const uint8_t *bytes, size_t size, uint64_t text_start);
/* Where that table holds `text_start` itself, up to Go 1.25. */
enum { GO_TEXT_START_OFFSET = 24 };
