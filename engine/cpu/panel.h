/* The layout that every product kernel reads: 16 rows interleaved, so that each vector lane has a row of
 * its own and no sum crosses lanes. The rearrangement loses nothing.
 *
 * Floats:     for each column, the 16 rows' values.
 * Quantised:  for each block, the 16 rows' F16 scales, then the rest of the block four bytes at a time:
 *             bytes 0-3 of the 16 rows, bytes 4-7 of the 16 rows, and so on. */
#pragma once

#include "common/modelfile/weights.h"

enum {
    PANEL_ROWS = 16,
    PANEL_SCALE_BYTES = 2 * PANEL_ROWS,
    PANEL_GROUP_BYTES = 4 * PANEL_ROWS,
    PANEL_Q8_0_BYTES = PANEL_SCALE_BYTES + 8 * PANEL_GROUP_BYTES,
    PANEL_Q4_0_BYTES = PANEL_SCALE_BYTES + 4 * PANEL_GROUP_BYTES,
};

static inline size_t panel_bytes(WeightType type, size_t columns) {
    return PANEL_ROWS * weight_row_bytes(type, columns);
}

/* `rows` are in the file's layout. */
void panel_pack(WeightType type, size_t columns, const uint8_t *const rows[PANEL_ROWS], uint8_t *panel);
void panel_decode_row(WeightType type, size_t columns, const uint8_t *panel, size_t row, float *values);
