/* Which blocks of a paged KV cache each sequence has. A block holds KV_TILE positions. Sequences with a
 * common prefix share its blocks, until one of them writes to one. This module only keeps the blocks'
 * numbers. */
#pragma once

#include "engine/backend/backend.h"

/* The positions in a tile. This is large enough that the softmax's overhead for each tile is small, and small
 * enough that a tile's scores stay in the L1 cache. */
enum { KV_TILE = 128 };
#define NO_BLOCK UINT32_MAX

typedef struct {
    size_t window; /* as in LayerAttention */
    size_t sequences;
    size_t table_size, block_count; /* the most blocks in one sequence, and in all */
    uint32_t *tables;               /* `table_size` entries for each sequence */
    uint32_t *lengths;              /* for each sequence; the entries from there on mean nothing */
    uint32_t *references;           /* for each block */
    /* Released blocks are taken before the ones from `first_unused` on, which take no memory yet. */
    uint32_t *released;
    uint32_t released_count, first_unused;
} BlockTables;

BlockTables block_tables_new(const BackendConfig *config, size_t window);

static inline uint32_t block_tables_at(const BlockTables *blocks, size_t sequence, size_t position) {
    return blocks->tables[sequence * blocks->table_size + position / KV_TILE];
}

/* Releases the blocks that have slid out of the window, as Batch describes for `checkpoints`. */
void block_tables_slide(BlockTables *blocks, const Batch *batch);
/* Gives the item's sequence a block of its own for the item's position. If that replaces a shared block whose
 * earlier positions must be copied, returns that block, and otherwise NO_BLOCK. */
uint32_t block_tables_own(BlockTables *blocks, const BatchItem *item);
void block_tables_copy_prefix(BlockTables *blocks, PrefixCopy copy);
/* As backend_resumable_prefix. */
size_t block_tables_resumable_prefix(const BlockTables *blocks, size_t sequence, size_t count);
void block_tables_release(BlockTables *blocks);
