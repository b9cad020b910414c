/* A panel is the weight layout that every matmul kernel reads: 16 rows of a matrix, interleaved so that each
 * vector lane has a row of its own and no sum has to cross lanes. Repacking into panels loses no precision.
 *
 * For float types, a panel holds the 16 rows' values for each column in turn. For quantised types it holds,
 * for each super-block in turn:
 *   1. the 16 rows' scales, and their mins if the type has mins;
 *   2. for each group, the 16 rows' group scales, and their group mins;
 *   3. for each word of each block's bit planes, that word of the 16 rows. */
#pragma once

#include "common/modelfile/weights.h"

enum { PANEL_ROWS = 16, PANEL_F16_BYTES = 2 * PANEL_ROWS, PANEL_WORD_BYTES = 4 * PANEL_ROWS };

/* The next two give byte offsets within one super-block of a panel. Mins follow their scales. */
QUANT_INLINE size_t panel_group_scales_offset(QuantFormat format, size_t group) {
    return quant_terms(format) * (PANEL_F16_BYTES + group * PANEL_ROWS);
}

QUANT_INLINE size_t panel_block_offset(QuantFormat format, size_t block) {
    return panel_group_scales_offset(format, quant_scaled_groups(format)) +
           block * (format.low_bits + format.high_bits) * PANEL_WORD_BYTES;
}

QUANT_INLINE size_t panel_super_block_bytes(QuantFormat format) {
    return panel_block_offset(format, format.super_block_size / QUANT_BLOCK);
}

static inline size_t panel_bytes(WeightType type, size_t columns) {
    const WeightInfo *info = &WEIGHT_TYPES[type];
    return weight_is_quantised(type) ? columns / info->block_weights * panel_super_block_bytes(info->format)
                                     : columns * PANEL_ROWS * info->block_bytes;
}

/* One block of one row, unpacked. */
typedef struct {
    float scales[2], mins[2];   /* for each of the block's one or two groups */
    int8_t values[QUANT_BLOCK]; /* with the zero point subtracted */
} PanelBlock;

/* Packs 16 rows, given in the file's layout, into a panel. */
void panel_pack(WeightType type, size_t columns, const uint8_t *const rows[PANEL_ROWS], uint8_t *panel);
/* Packs a single row into a panel. The type must be a float type or Q8_0. */
void panel_put_row(WeightType type, size_t columns, const uint8_t *stored, size_t row, uint8_t *panel);
void panel_read_block(const QuantFormat *format, const uint8_t *panel, size_t block, size_t row,
                      PanelBlock *out);
void panel_decode_row(WeightType type, size_t columns, const uint8_t *panel, size_t row, float *values);
