/* The merge loop that BPE and SentencePiece share: it merges the best-ranked pair of neighbouring symbols
 * until no pair can be merged. It takes O(n log n) time for n symbols. A zeroed Merger is valid, and keeps
 * its memory between uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A piece of the text. Its length becomes 0 once it has been merged into its left neighbour. */
typedef struct {
    const char *text;
    size_t length;
    int32_t id;
    size_t previous, next;
} MergeSymbol;

typedef struct {
    float rank; /* the lowest rank is merged first, and the leftmost among equals */
    int32_t id;
    size_t left, length;
} SymbolMerge;

/* Returns whether two symbols can be merged, and if so fills the `rank` and `id` of `merge`. */
typedef bool MergeRule(const void *context, const MergeSymbol *left, const MergeSymbol *right,
                       SymbolMerge *merge);

typedef struct {
    MergeSymbol *symbols;
    size_t count, capacity;
    SymbolMerge *heap;
    size_t heap_count;
} Merger;

void merger_add(Merger *merger, const char *text, size_t length, int32_t id);
/* Leaves the remaining symbols in `merger->symbols`, in order. Set `merger->count` to 0 before the next
 * text. */
void merger_run(Merger *merger, MergeRule *rule, const void *context);
void merger_release(Merger *merger);
