#include "engine/cpu/panel.h"

#include "common/modelfile/quant_blocks.h"
#include "engine/cpu/inline.h"

/* A word of each of four rows, which is one vector on every 64-bit CPU. */
typedef uint32_t Four __attribute__((vector_size(16)));

ALWAYS_INLINE void transpose(const uint8_t *const rows[4], Four out[4]) {
    Four in[4];
    UNROLLED
    for (size_t i = 0; i < 4; i++)
        memcpy(&in[i], rows[i], sizeof *in);
    Four early[2] = {{in[0][0], in[1][0], in[0][1], in[1][1]}, {in[2][0], in[3][0], in[2][1], in[3][1]}},
         late[2] = {{in[0][2], in[1][2], in[0][3], in[1][3]}, {in[2][2], in[3][2], in[2][3], in[3][3]}};
    out[0] = (Four){early[0][0], early[0][1], early[1][0], early[1][1]};
    out[1] = (Four){early[0][2], early[0][3], early[1][2], early[1][3]};
    out[2] = (Four){late[0][0], late[0][1], late[1][0], late[1][1]};
    out[3] = (Four){late[0][2], late[0][3], late[1][2], late[1][3]};
}

/* coding_pack, for four rows. */
ALWAYS_INLINE void put_block(Coding coding, const Span spans[4], size_t block, uint8_t *to) {
    Four steps[BLOCK_STEPS], words[BLOCK_STEPS] = {0};
    unsigned low = coding.low_bits, high = coding.high_bits;
    UNROLLED
    for (size_t step = 0, at = block * QUANT_BLOCK; step < BLOCK_STEPS; step += 4, at += sizeof(Four))
        transpose((const uint8_t *[]){spans[0].codes + at, spans[1].codes + at, spans[2].codes + at,
                                      spans[3].codes + at},
                  steps + step);
    UNROLLED
    for (unsigned step = 0; step < BLOCK_STEPS; step++) {
        words[step % low] |= (steps[step] & plane_mask(low)) << plane_shift(low, step);
        if (high)
            words[low + step % high] |= (steps[step] >> low & plane_mask(high)) << plane_shift(high, step);
    }
    UNROLLED
    for (size_t word = 0; word < low + high; word++)
        memcpy(to + word * PANEL_WORD_BYTES, &words[word], sizeof *words);
}

ALWAYS_INLINE void put_scales(Coding coding, const Span *span, size_t row, uint8_t *to) {
    store_u16(to + 2 * row, span->scale);
    if (coding.biased)
        store_u16(to + PANEL_HALF_BYTES + 2 * row, span->bias);
    UNROLLED
    for (size_t group = 0; group < coding_factors(coding); group++) {
        to[panel_factors_at(coding, group) + row] = (uint8_t)span->scale_factors[group];
        if (coding.biased)
            to[panel_factors_at(coding, group) + PANEL_ROWS + row] = (uint8_t)span->bias_factors[group];
    }
}

ALWAYS_INLINE void pack_spans(Coding coding, void (*read)(const uint8_t *, Span *), size_t bytes,
                              size_t columns, const uint8_t *const rows[PANEL_ROWS], uint8_t *panel) {
    const size_t row_bytes = columns / coding.span * bytes;
    for (size_t at = 0; at < row_bytes; at += bytes, panel += panel_span_bytes(coding))
        for (size_t first = 0; first < PANEL_ROWS; first += 4) {
            Span spans[4];
            UNROLLED
            for (size_t i = 0; i < 4; i++) {
                /* The next panel's rows usually follow, and are too short for the hardware's prefetcher. */
                for (size_t line = 0; line < bytes; line += 64)
                    __builtin_prefetch(rows[0] + PANEL_ROWS * (row_bytes + at) + (first + i) * bytes + line,
                                       0, 2);
                read(rows[first + i] + at, &spans[i]);
                put_scales(coding, &spans[i], first + i, panel);
            }
            for (size_t block = 0; block < coding.span / QUANT_BLOCK; block++)
                put_block(coding, spans, block, panel + panel_block_at(coding, block) + 4 * first);
        }
}

#define PACK_SPANS(NAME, name, id, bytes, scale_at, ...)                                                     \
    case WEIGHT_##NAME:                                                                                      \
        pack_spans((Coding){__VA_ARGS__}, span_read_##name, bytes, columns, rows, panel);                    \
        break;

void panel_pack(WeightType type, size_t columns, const uint8_t *const rows[PANEL_ROWS], uint8_t *panel) {
    switch (type) {
        QUANT_TYPES(PACK_SPANS)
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
    if (type == WEIGHT_F32)
        put_floats(4, columns, stored, row, panel);
    else if (type != WEIGHT_Q8_0)
        put_floats(2, columns, stored, row, panel);
    for (size_t block = 0; type == WEIGHT_Q8_0 && block < columns / QUANT_BLOCK; block++) {
        Span span;
        span_read_q8_0(stored + block * info->block_bytes, &span);
        uint8_t *to = panel + block * panel_span_bytes(info->coding);
        store_u16(to + 2 * row, span.scale);
        for (size_t step = 0; step < BLOCK_STEPS; step++)
            memcpy(to + PANEL_HALF_BYTES + step * PANEL_WORD_BYTES + 4 * row, span.codes + 4 * step, 4);
    }
}

void panel_read_block(const Coding *coding, const uint8_t *panel, size_t block, size_t row, PanelBlock *out) {
    size_t blocks = coding->span / QUANT_BLOCK, groups = QUANT_BLOCK / coding->group;
    const uint8_t *span = panel + block / blocks * panel_span_bytes(*coding);
    for (size_t i = 0; i < groups; i++) {
        const int8_t *factors =
            (const int8_t *)span + panel_factors_at(*coding, block % blocks * groups + i) + row;
        out->scales[i] = f16_to_float(load_u16(span + 2 * row)) * (float)(blocks > 1 ? *factors : 1);
        out->biases[i] = !coding->biased ? 0
                                         : f16_to_float(load_u16(span + PANEL_HALF_BYTES + 2 * row)) *
                                               (float)(blocks > 1 ? factors[PANEL_ROWS] : 1);
    }
    uint32_t words[BLOCK_STEPS] = {0};
    for (size_t word = 0; word < coding->low_bits + coding->high_bits; word++)
        memcpy(&words[word],
               span + panel_block_at(*coding, block % blocks) + word * PANEL_WORD_BYTES + 4 * row, 4);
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
