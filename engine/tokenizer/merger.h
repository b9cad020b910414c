/* The loop that BPE and SentencePiece share: join the best-ranked pair of neighbours until none can be
 * joined. It takes O(n log n) for n symbols. A zeroed Merger is valid, and keeps its memory between uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A stretch of the text. One that has been joined to its left neighbour has a length of 0. */
typedef struct {
    const char *text;
    size_t length;
    int32_t id;
    size_t previous, next;
} Symbol;

typedef struct {
    float rank; /* the lowest goes first, and the leftmost among equals */
    int32_t id;
    size_t left, length;
} Join;

/* Fills `rank` and `id` if the two can be joined. */
typedef bool JoinRule(const void *context, const Symbol *left, const Symbol *right, Join *join);

typedef struct {
    Symbol *symbols;
    size_t count, capacity;
    Join *heap;
    size_t heap_count;
} Merger;

void merger_add(Merger *merger, const char *text, size_t length, int32_t id);
/* Leaves the surviving symbols, in order, in `symbols`. Set `count` to 0 to start again. */
void merger_run(Merger *merger, JoinRule *rule, const void *context);
void merger_release(Merger *merger);
