/* Takes, shares and releases the blocks of the KV cache. */
#include "engine/cpu/block_tables.h"

#include "common/util/alloc.h"

BlockTables block_tables_new(const BackendConfig *config, size_t window) {
    size_t table_size = divide_up(config->context, KV_TILE), count = config->sequences * table_size;
    return (BlockTables){.window = window,
                         .sequences = config->sequences,
                         .table_size = table_size,
                         .block_count = count,
                         .tables = xcalloc(count, sizeof(uint32_t)),
                         .lengths = xcalloc(config->sequences, sizeof(uint32_t)),
                         .references = xcalloc(count, sizeof(uint32_t)),
                         .released = xcalloc(count, sizeof(uint32_t))};
}

static uint32_t *table_of(const BlockTables *blocks, size_t sequence) {
    return blocks->tables + sequence * blocks->table_size;
}

/* This cannot run out, because there is a block for every entry of every table. */
static uint32_t take_block(BlockTables *blocks) {
    uint32_t block =
        blocks->released_count ? blocks->released[--blocks->released_count] : blocks->first_unused++;
    blocks->references[block] = 1;
    return block;
}

static void release_entry(BlockTables *blocks, uint32_t *entry) {
    if (*entry != NO_BLOCK && --blocks->references[*entry] == 0)
        blocks->released[blocks->released_count++] = *entry;
    *entry = NO_BLOCK;
}

static void shorten(BlockTables *blocks, size_t sequence, size_t length) {
    while (blocks->lengths[sequence] > length)
        release_entry(blocks, &table_of(blocks, sequence)[--blocks->lengths[sequence]]);
}

/* The first entry that a token at `position` may read. */
static size_t first_entry(const BlockTables *blocks, size_t position) {
    return blocks->window ? (position - MIN(position, blocks->window)) / KV_TILE : 0;
}

static void slide_sequence(BlockTables *blocks, size_t sequence, const Batch *batch) {
    size_t first = SIZE_MAX, end = 0;
    for (const BatchItem *item = batch->items; item < batch->items + batch->count; item++)
        if (item->sequence == sequence) {
            first = MIN(first, item->position);
            end = MAX(end, item->position + 1U);
        }
    if (!end)
        return;
    shorten(blocks, sequence, divide_up(end, KV_TILE));
    size_t recent = first_entry(blocks, MIN(first, end - MIN(end, SAFE_REWIND))),
           checkpoint = batch->checkpoints[sequence];
    /* The next prompt may match a few tokens fewer than the last one did. */
    size_t pinned = first_entry(blocks, checkpoint - MIN(checkpoint, KV_TILE / 4));
    for (size_t entry = 0; entry < MIN(recent, blocks->lengths[sequence]); entry++)
        if (entry < pinned || entry * KV_TILE >= checkpoint)
            release_entry(blocks, &table_of(blocks, sequence)[entry]);
}

void block_tables_slide(BlockTables *blocks, const Batch *batch) {
    for (size_t sequence = 0; blocks->window && batch->checkpoints && sequence < blocks->sequences;
         sequence++)
        slide_sequence(blocks, sequence, batch);
}

uint32_t block_tables_own(BlockTables *blocks, const BatchItem *item) {
    uint32_t *table = table_of(blocks, item->sequence), *length = &blocks->lengths[item->sequence];
    size_t entry = item->position / KV_TILE;
    while (*length <= entry)
        table[(*length)++] = take_block(blocks);
    uint32_t shared = table[entry];
    if (shared != NO_BLOCK && blocks->references[shared] == 1)
        return NO_BLOCK;
    release_entry(blocks, &table[entry]);
    table[entry] = take_block(blocks);
    return item->position % KV_TILE ? shared : NO_BLOCK;
}

void block_tables_copy_prefix(BlockTables *blocks, PrefixCopy copy) {
    const uint32_t *from = table_of(blocks, copy.from);
    uint32_t *to = table_of(blocks, copy.to);
    shorten(blocks, copy.to, 0);
    blocks->lengths[copy.to] = (uint32_t)MIN(divide_up(copy.count, KV_TILE), blocks->lengths[copy.from]);
    for (size_t entry = 0; entry < blocks->lengths[copy.to]; entry++) {
        to[entry] = from[entry];
        if (to[entry] != NO_BLOCK)
            blocks->references[to[entry]]++;
    }
}

size_t block_tables_resumable_prefix(const BlockTables *blocks, size_t sequence, size_t count) {
    const uint32_t *table = table_of(blocks, sequence);
    for (size_t entry = MIN(divide_up(count, KV_TILE), blocks->lengths[sequence]);
         entry > first_entry(blocks, count); entry--)
        if (table[entry - 1] == NO_BLOCK)
            count = (entry - 1) * KV_TILE;
    return count;
}

void block_tables_release(BlockTables *blocks) {
    free(blocks->tables);
    free(blocks->lengths);
    free(blocks->references);
    free(blocks->released);
}
