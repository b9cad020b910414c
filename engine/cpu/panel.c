/* Packs rows into panels, and reads them back. */
#include "engine/cpu/panel.h"

#include "common/modelfile/quant_blocks.h"
#include "engine/cpu/inline.h"

/* One word from each of four rows. Every 64-bit CPU has vectors of this size. */
typedef uint32_t Words4 __attribute__((vector_size(16)));

ALWAYS_INLINE void transpose(const uint8_t *const rows[4], Words4 out[4]) {
    Words4 in[4];
    UNROLLED
    for (size_t i = 0; i < 4; i++)
        memcpy(&in[i], rows[i], sizeof *in);
    Words4 low[2] = {{in[0][0], in[1][0], in[0][1], in[1][1]}, {in[2][0], in[3][0], in[2][1], in[3][1]}},
           high[2] = {{in[0][2], in[1][2], in[0][3], in[1][3]}, {in[2][2], in[3][2], in[2][3], in[3][3]}};
    out[0] = (Words4){low[0][0], low[0][1], low[1][0], low[1][1]};
    out[1] = (Words4){low[0][2], low[0][3], low[1][2], low[1][3]};
    out[2] = (Words4){high[0][0], high[0][1], high[1][0], high[1][1]};
    out[3] = (Words4){high[0][2], high[0][3], high[1][2], high[1][3]};
}

/* Like quant_pack_block, for four rows at once. */
ALWAYS_INLINE void put_block(QuantFormat format, const SuperBlock super_blocks[4], size_t block,
                             uint8_t *to) {
    Words4 steps[BLOCK_STEPS], words[BLOCK_STEPS] = {0};
    unsigned low = format.low_bits, high = format.high_bits;
    UNROLLED
    for (size_t step = 0, at = block * QUANT_BLOCK; step < BLOCK_STEPS; step += 4, at += sizeof(Words4))
        transpose((const uint8_t *[]){super_blocks[0].quants + at, super_blocks[1].quants + at,
                                      super_blocks[2].quants + at, super_blocks[3].quants + at},
                  steps + step);
    UNROLLED
    for (unsigned step = 0; step < BLOCK_STEPS; step++)
        PLANES_INSERT(words, low, high, step, steps[step]);
    UNROLLED
    for (size_t word = 0; word < low + high; word++)
        memcpy(to + word * PANEL_WORD_BYTES, &words[word], sizeof *words);
}

ALWAYS_INLINE void put_scales(QuantFormat format, const SuperBlock *super_block, size_t row, uint8_t *to) {
    store_u16(to + 2 * row, super_block->scale);
    if (format.has_mins)
        store_u16(to + PANEL_F16_BYTES + 2 * row, super_block->min);
    UNROLLED
    for (size_t group = 0; group < quant_scaled_groups(format); group++) {
        to[panel_group_scales_offset(format, group) + row] = (uint8_t)super_block->group_scales[group];
        if (format.has_mins)
            to[panel_group_scales_offset(format, group) + PANEL_ROWS + row] =
                (uint8_t)super_block->group_mins[group];
    }
}

ALWAYS_INLINE void pack_super_blocks(QuantFormat format, void (*read)(const uint8_t *, SuperBlock *),
                                     size_t bytes, size_t columns, const uint8_t *const rows[PANEL_ROWS],
                                     uint8_t *panel) {
    const size_t row_bytes = columns / format.super_block_size * bytes;
    for (size_t at = 0; at < row_bytes; at += bytes, panel += panel_super_block_bytes(format))
        for (size_t first = 0; first < PANEL_ROWS; first += 4) {
            SuperBlock super_blocks[4];
            UNROLLED
            for (size_t i = 0; i < 4; i++) {
                /* Prefetch the next panel's rows, which usually follow these. A row is too short for the
                 * hardware's prefetcher to help. */
                for (size_t line = 0; line < bytes; line += 64)
                    __builtin_prefetch(rows[0] + PANEL_ROWS * (row_bytes + at) + (first + i) * bytes + line,
                                       0, 2);
                read(rows[first + i] + at, &super_blocks[i]);
                put_scales(format, &super_blocks[i], first + i, panel);
            }
            for (size_t block = 0; block < format.super_block_size / QUANT_BLOCK; block++)
                put_block(format, super_blocks, block, panel + panel_block_offset(format, block) + 4 * first);
        }
}

#define PACK_SUPER_BLOCKS(NAME, name, id, bytes, scale_offset, ...)                                          \
    case WEIGHT_##NAME:                                                                                      \
        pack_super_blocks((QuantFormat){__VA_ARGS__}, super_block_read_##name, bytes, columns, rows, panel); \
        break;

void panel_pack(WeightType type, size_t columns, const uint8_t *const rows[PANEL_ROWS], uint8_t *panel) {
    switch (type) {
        QUANT_TYPES(PACK_SUPER_BLOCKS)
    default:
        for (size_t row = 0; row < PANEL_ROWS; row++)
            panel_put_row(type, columns, rows[row], row, panel);
    }
}

ALWAYS_INLINE void put_floats(size_t size, size_t columns, const uint8_t *stored, size_t row,
                              uint8_t *panel) {
    for (size_t column = 0; column < columns; column++)
        memcpy(panel + (column * PANEL_ROWS + row) * size, stored + column * size, size);
}

void panel_put_row(WeightType type, size_t columns, const uint8_t *stored, size_t row, uint8_t *panel) {
    const WeightInfo *info = &WEIGHT_TYPES[type];
    if (type != WEIGHT_Q8_0) {
        if (type == WEIGHT_F32)
            put_floats(4, columns, stored, row, panel);
        else
            put_floats(2, columns, stored, row, panel);
        return;
    }
    for (size_t block = 0; block < columns / QUANT_BLOCK; block++) {
        SuperBlock super_block;
        super_block_read_q8_0(stored + block * info->block_bytes, &super_block);
        uint8_t *to = panel + block * panel_super_block_bytes(info->format);
        store_u16(to + 2 * row, super_block.scale);
        for (size_t step = 0; step < BLOCK_STEPS; step++)
            memcpy(to + PANEL_F16_BYTES + step * PANEL_WORD_BYTES + 4 * row, super_block.quants + 4 * step,
                   4);
    }
}

void panel_read_block(const QuantFormat *format, const uint8_t *panel, size_t block, size_t row,
                      PanelBlock *out) {
    size_t blocks = format->super_block_size / QUANT_BLOCK, groups = QUANT_BLOCK / format->group_size;
    const uint8_t *super_block = panel + block / blocks * panel_super_block_bytes(*format);
    for (size_t i = 0; i < groups; i++) {
        const int8_t *factors = (const int8_t *)super_block +
                                panel_group_scales_offset(*format, block % blocks * groups + i) + row;
        out->scales[i] = f16_to_float(load_u16(super_block + 2 * row)) * (float)(blocks > 1 ? *factors : 1);
        out->mins[i] = 0;
        if (format->has_mins)
            out->mins[i] = f16_to_float(load_u16(super_block + PANEL_F16_BYTES + 2 * row)) *
                           (float)(blocks > 1 ? factors[PANEL_ROWS] : 1);
    }
    uint32_t words[BLOCK_STEPS] = {0};
    for (size_t word = 0; word < format->low_bits + format->high_bits; word++)
        memcpy(&words[word],
               super_block + panel_block_offset(*format, block % blocks) + word * PANEL_WORD_BYTES + 4 * row,
               4);
    for (unsigned step = 0; step < BLOCK_STEPS; step++) {
        uint32_t values = quant_unpack_step(*format, words, step);
        for (unsigned i = 0; i < 4; i++)
            out->values[4 * step + i] = (int8_t)((values >> 8 * i) - format->zero_point);
    }
}

void panel_decode_row(WeightType type, size_t columns, const uint8_t *panel, size_t row, float *values) {
    const WeightInfo *info = &WEIGHT_TYPES[type];
    if (!weight_is_quantised(type)) {
        for (size_t column = 0; column < columns; column++)
            info->decode(panel + (column * PANEL_ROWS + row) * info->block_bytes, values + column, 1);
        return;
    }
    for (size_t b = 0; b < columns / QUANT_BLOCK; b++) {
        PanelBlock block;
        panel_read_block(&info->format, panel, b, row, &block);
        for (size_t i = 0; i < QUANT_BLOCK; i++) {
            size_t group = i < info->format.group_size ? 0 : 1;
            *values++ = block.scales[group] * (float)block.values[i] + block.mins[group];
        }
    }
}
