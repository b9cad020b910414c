/* Packs rows into panels, and reads them back. */
#include "engine/cpu/panel.h"

#include "common/modelfile/quant_blocks.h"
#include "engine/cpu/inline.h"

/* Every 64-bit CPU has vectors of this size. */
typedef uint32_t Words4 __attribute__((vector_size(16)));

ALWAYS_INLINE void transpose(const Words4 in[4], Words4 out[4]) {
    Words4 low[2] = {{in[0][0], in[1][0], in[0][1], in[1][1]}, {in[2][0], in[3][0], in[2][1], in[3][1]}},
           high[2] = {{in[0][2], in[1][2], in[0][3], in[1][3]}, {in[2][2], in[3][2], in[2][3], in[3][3]}};
    out[0] = (Words4){low[0][0], low[0][1], low[1][0], low[1][1]};
    out[1] = (Words4){low[0][2], low[0][3], low[1][2], low[1][3]};
    out[2] = (Words4){high[0][0], high[0][1], high[1][0], high[1][1]};
    out[3] = (Words4){high[0][2], high[0][3], high[1][2], high[1][3]};
}

/* Packs one bit plane of a block, for four rows. `halves` has each row's first and last four steps. In a
 * plane of up to four bits, a step of the second half lies four bits above that of the first. So the halves
 * are joined first, which leaves half as much to transpose. */
ALWAYS_INLINE void put_plane(Words4 halves[2][4], unsigned first_bit, unsigned bits, uint8_t *to) {
    Words4 words[BLOCK_STEPS] = {0};
    if (bits == 8) {
        transpose(halves[0], words);
        transpose(halves[1], words + 4);
    } else {
        Words4 joined[4], steps[4];
        UNROLLED
        for (size_t row = 0; row < 4; row++)
            joined[row] = (halves[0][row] >> first_bit & plane_mask(bits)) |
                          (halves[1][row] >> first_bit & plane_mask(bits)) << 4;
        transpose(joined, steps);
        UNROLLED
        for (unsigned step = 0; step < 4; step++)
            words[step % bits] |= steps[step] << plane_shift(bits, step);
    }
    UNROLLED
    for (size_t word = 0; word < bits; word++)
        memcpy(to + word * PANEL_WORD_BYTES, &words[word], sizeof *words);
}

/* Like quant_pack_block, for four rows at once. */
ALWAYS_INLINE void put_block(QuantFormat format, const SuperBlock super_blocks[4], size_t block,
                             uint8_t *to) {
    Words4 halves[2][4];
    UNROLLED
    for (size_t i = 0; i < 8; i++)
        memcpy(&halves[i / 4][i % 4],
               super_blocks[i % 4].quants + block * QUANT_BLOCK + i / 4 * sizeof(Words4), sizeof(Words4));
    put_plane(halves, 0, format.low_bits, to);
    if (format.high_bits)
        put_plane(halves, format.low_bits, format.high_bits, to + (size_t)format.low_bits * PANEL_WORD_BYTES);
}

/* Packs the group scales of four rows, or their group mins. Each group gets one word, with a byte from each
 * row. */
ALWAYS_INLINE void put_group_terms(QuantFormat format, const SuperBlock super_blocks[4], bool want_mins,
                                   uint8_t *to) {
    Words4 rows[4] = {0};
    UNROLLED
    for (size_t row = 0; row < 4; row++)
        memcpy(&rows[row], want_mins ? super_blocks[row].group_mins : super_blocks[row].group_scales,
               quant_scaled_groups(format));
    UNROLLED
    for (unsigned byte = 0; byte < 4; byte++) {
        Words4 words = {0};
        UNROLLED
        for (unsigned row = 0; row < 4; row++)
            words |= (rows[row] >> 8 * byte & 255) << 8 * row;
        UNROLLED
        for (size_t group = byte; group < quant_scaled_groups(format); group += 4)
            memcpy(to + panel_group_scales_offset(format, group), &(uint32_t){words[group / 4]},
                   sizeof(uint32_t));
    }
}

ALWAYS_INLINE void put_scales(QuantFormat format, const SuperBlock super_blocks[4], size_t first_row,
                              uint8_t *to) {
    UNROLLED
    for (size_t i = 0; i < 4; i++) {
        store_u16(to + 2 * (first_row + i), super_blocks[i].scale);
        if (format.has_mins)
            store_u16(to + PANEL_F16_BYTES + 2 * (first_row + i), super_blocks[i].min);
    }
    put_group_terms(format, super_blocks, false, to + first_row);
    if (format.has_mins)
        put_group_terms(format, super_blocks, true, to + PANEL_ROWS + first_row);
}

ALWAYS_INLINE void pack_super_blocks(QuantFormat format, void (*read)(const uint8_t *, SuperBlock *),
                                     size_t bytes, size_t columns, const uint8_t *const rows[PANEL_ROWS],
                                     uint8_t *panel) {
    const size_t row_bytes = columns / format.super_block_size * bytes;
    for (size_t at = 0; at < row_bytes; at += bytes, panel += panel_super_block_bytes(format))
        for (size_t first = 0; first < PANEL_ROWS; first += 4) {
            SuperBlock super_blocks[4];
            UNROLLED
            for (size_t i = 0; i < 4; i++)
                read(rows[first + i] + at, &super_blocks[i]);
            put_scales(format, super_blocks, first, panel);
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
