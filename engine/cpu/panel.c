#include "engine/cpu/panel.h"

#include <string.h>

/* Constant sizes let each copy be one instruction. */
static inline void copy_unit(uint8_t *to, const uint8_t *from, size_t size) {
    if (size == 2)
        memcpy(to, from, 2);
    else
        memcpy(to, from, 4);
}

/* The size of the unit at `offset` in a block: a float, a scale, or four bytes of quantised weights. */
static size_t unit_at(const WeightInfo *info, size_t offset) {
    return info->block_weights == 1 ? info->block_bytes : offset ? 4 : 2;
}

void panel_pack(WeightType type, size_t columns, const uint8_t *const rows[PANEL_ROWS], uint8_t *panel) {
    const WeightInfo info = WEIGHT_TYPES[type];
    for (size_t block = 0, end = weight_row_bytes(type, columns); block < end; block += info.block_bytes)
        for (size_t at = 0, unit = 0; at < info.block_bytes; at += unit) {
            unit = unit_at(&info, at);
            for (size_t row = 0; row < PANEL_ROWS; row++, panel += unit)
                copy_unit(panel, rows[row] + block + at, unit);
        }
}

void panel_decode_row(WeightType type, size_t columns, const uint8_t *panel, size_t row, float *values) {
    const WeightInfo *info = &WEIGHT_TYPES[type];
    uint8_t block[2 + QUANT_BLOCK];
    for (size_t column = 0; column < columns; column += info->block_weights) {
        for (size_t at = 0, unit = 0; at < info->block_bytes; at += unit, panel += PANEL_ROWS * unit) {
            unit = unit_at(info, at);
            copy_unit(block + at, panel + row * unit, unit);
        }
        info->decode(block, values + column, info->block_weights);
    }
}
