#include "engine/cpu/panel.h"

#include "common/modelfile/spans.h"

CODING_INLINE void put_floats(size_t size, size_t columns, const uint8_t *stored, size_t row, uint8_t *panel) {
    for (size_t column = 0; column < columns; column++)
        memcpy(panel + (column * PANEL_ROWS + row) * size, stored + column * size, size);
}

CODING_INLINE void put_span(Coding coding, const Span *span, size_t row, uint8_t *to) {
    store_u16(to + 2 * row, span->scale);
    if (coding.biased)
        store_u16(to + PANEL_HALF_BYTES + 2 * row, span->bias);
    for (size_t group = 0; group < coding_factors(coding); group++) {
        to[panel_factors_at(coding, group) + row] = (uint8_t)span->scale_factors[group];
        if (coding.biased)
            to[panel_factors_at(coding, group) + PANEL_ROWS + row] = (uint8_t)span->bias_factors[group];
    }
    for (size_t block = 0; block < coding.span / QUANT_BLOCK; block++) {
        uint32_t steps[BLOCK_STEPS], words[BLOCK_STEPS];
        memcpy(steps, span->codes + block * QUANT_BLOCK, sizeof steps);
        coding_pack(coding, steps, words);
        for (size_t word = 0; word < coding.low_bits + coding.high_bits; word++)
            memcpy(to + panel_block_at(coding, block) + word * PANEL_WORD_BYTES + 4 * row, &words[word], 4);
    }
}

#define PUT_SPANS(NAME, name, id, bytes, scale_at, ...)                                                      \
    case WEIGHT_##NAME:                                                                                      \
        for (const uint8_t *end = stored + weight_row_bytes(type, columns); stored < end; stored += (bytes)) { \
            Span span;                                                                                       \
            span_read_##name(stored, &span);                                                                 \
            put_span((Coding){__VA_ARGS__}, &span, row, panel);                                              \
            panel += panel_span_bytes((Coding){__VA_ARGS__});                                                \
        }                                                                                                    \
        break;

void panel_put_row(WeightType type, size_t columns, const uint8_t *stored, size_t row, uint8_t *panel) {
    switch (type) {
        QUANT_TYPES(PUT_SPANS)
    case WEIGHT_F32:
        put_floats(4, columns, stored, row, panel);
        break;
    default:
        put_floats(2, columns, stored, row, panel);
    }
}

void panel_read_block(const Coding *coding, const uint8_t *panel, size_t block, size_t row, PanelBlock *out) {
    size_t blocks = coding->span / QUANT_BLOCK, groups = QUANT_BLOCK / coding->group;
    const uint8_t *span = panel + block / blocks * panel_span_bytes(*coding);
    for (size_t i = 0; i < groups; i++) {
        const int8_t *factors = (const int8_t *)span + panel_factors_at(*coding, block % blocks * groups + i) + row;
        out->scales[i] = f16_to_float(load_u16(span + 2 * row)) * (float)(blocks > 1 ? *factors : 1);
        out->biases[i] = !coding->biased ? 0
                                         : f16_to_float(load_u16(span + PANEL_HALF_BYTES + 2 * row)) *
                                               (float)(blocks > 1 ? factors[PANEL_ROWS] : 1);
    }
    uint32_t words[BLOCK_STEPS] = {0};
    for (size_t word = 0; word < coding->low_bits + coding->high_bits; word++)
        memcpy(&words[word], span + panel_block_at(*coding, block % blocks) + word * PANEL_WORD_BYTES + 4 * row, 4);
    for (unsigned step = 0; step < BLOCK_STEPS; step++) {
        uint32_t values = coding_step(*coding, words, step);
        for (unsigned i = 0; i < 4; i++)
            out->values[4 * step + i] = (int8_t)((values >> 8 * i) - coding->offset);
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
        panel_read_block(&info->coding, panel, b, row, &block);
        for (size_t i = 0; i < QUANT_BLOCK; i++) {
            size_t group = i >= info->coding.group;
            *values++ = block.scales[group] * (float)block.values[i] + block.biases[group];
        }
    }
}
