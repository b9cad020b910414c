/* Hands out the parts of one block of memory, each on a cache line of its own. */
#pragma once

#include "common/util/alloc.h"
#include "engine/cpu/cache_line.h"

/* While `memory` is NULL, it only counts the parts' bytes. */
typedef struct {
    uint8_t *memory;
    size_t used;
} Arena;

static inline void *arena_take(Arena *arena, size_t count, size_t size) {
    void *part = arena->memory ? arena->memory + arena->used : NULL;
    arena->used += round_up(count * size, CACHE_LINE_BYTES);
    return part;
}

static inline float *arena_take_floats(Arena *arena, size_t count) {
    return arena_take(arena, count, sizeof(float));
}
