/* The layout that every product kernel reads: 16 rows interleaved, so that each vector lane has a row of
 * its own and no sum crosses lanes. The rearrangement loses nothing.
 *
 * Floats:     for each column, the 16 rows' values.
 * Quantised:  for each span, the 16 rows' scales and any biases; for each group, their scale factors and any
 *             bias factors; and for each word of each block's planes, the 16 rows' words. */
#pragma once

#include "common/modelfile/weights.h"

enum { PANEL_ROWS = 16, PANEL_HALF_BYTES = 2 * PANEL_ROWS, PANEL_WORD_BYTES = 4 * PANEL_ROWS };

/* These are places within one span of a panel. A bias follows its scale. */
CODING_INLINE size_t panel_factors_at(Coding coding, size_t group) {
    return (1U + coding.biased) * (PANEL_HALF_BYTES + group * PANEL_ROWS);
}

CODING_INLINE size_t panel_block_at(Coding coding, size_t block) {
    return panel_factors_at(coding, coding_factors(coding)) +
           block * (coding.low_bits + coding.high_bits) * PANEL_WORD_BYTES;
}

CODING_INLINE size_t panel_span_bytes(Coding coding) {
    return panel_block_at(coding, coding.span / QUANT_BLOCK);
}

static inline size_t panel_bytes(WeightType type, size_t columns) {
    const WeightInfo *info = &WEIGHT_TYPES[type];
    return weight_is_quantised(type) ? columns / info->block_weights * panel_span_bytes(info->coding)
                                     : columns * PANEL_ROWS * info->block_bytes;
}

/* One row's part of a block. */
typedef struct {
    float scales[2], biases[2]; /* of each group */
    int8_t values[QUANT_BLOCK]; /* less the offset */
} PanelBlock;

/* `rows` are in the file's layout. */
void panel_pack(WeightType type, size_t columns, const uint8_t *const rows[PANEL_ROWS], uint8_t *panel);
/* The same for one row, of floats or Q8_0. */
void panel_put_row(WeightType type, size_t columns, const uint8_t *stored, size_t row, uint8_t *panel);
void panel_read_block(const Coding *coding, const uint8_t *panel, size_t block, size_t row, PanelBlock *out);
void panel_decode_row(WeightType type, size_t columns, const uint8_t *panel, size_t row, float *values);
