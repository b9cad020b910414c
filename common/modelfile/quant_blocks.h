/* How each quantised type lies in a GGUF file. These are inline so that loading a model runs at the speed of
 * memory. */
#pragma once

#include "common/modelfile/half.h"
#include "common/modelfile/quant_format.h"

typedef uint8_t Sixteen __attribute__((vector_size(16)));

/* Takes `bits` from `shift` up in each of `count` bytes, and puts them at `place` in the codes. The lowest
 * bits must come first. */
CODING_INLINE void take_bits(uint8_t *codes, const uint8_t *stored, size_t count, unsigned shift,
                             unsigned bits, unsigned place) {
    for (size_t at = 0; at < count; at += sizeof(Sixteen)) {
        Sixteen from, to = {0};
        memcpy(&from, stored + at, sizeof from);
        if (place)
            memcpy(&to, codes + at, sizeof to);
        to |= (from >> shift & (uint8_t)((1U << bits) - 1)) << place;
        memcpy(codes + at, &to, sizeof to);
    }
}

CODING_INLINE void take_nibbles(uint8_t *codes, const uint8_t *stored) {
    take_bits(codes, stored, 16, 0, 4, 0);
    take_bits(codes + 16, stored, 16, 4, 4, 0);
}

/* Four bytes of fifth bits, and then the nibbles. */
CODING_INLINE void take_five_bits(uint8_t *codes, const uint8_t *stored) {
    take_nibbles(codes, stored + 4);
    for (size_t at = 0; at < 4; at++) {
        /* Each byte keeps its own bit of a copy, and the carry moves that to the top. */
        uint64_t eight, own = stored[at] * 0x0101010101010101ULL & 0x8040201008040201ULL;
        memcpy(&eight, codes + 8 * at, sizeof eight);
        eight |= (own + 0x7F7F7F7F7F7F7F7FULL) >> 3 & 0x1010101010101010ULL;
        memcpy(codes + 8 * at, &eight, sizeof eight);
    }
}

/* Each fills in all but the scale and the bias, which span_read takes. */

CODING_INLINE void read_q8_0(const uint8_t *stored, Span *span) {
    for (size_t at = 0; at < QUANT_BLOCK; at++)
        span->codes[at] = stored[2 + at] ^ 0x80;
}

CODING_INLINE void read_q4_0(const uint8_t *stored, Span *span) {
    take_nibbles(span->codes, stored + 2);
}

CODING_INLINE void read_q4_1(const uint8_t *stored, Span *span) {
    take_nibbles(span->codes, stored + 4);
}

CODING_INLINE void read_q5_0(const uint8_t *stored, Span *span) {
    take_five_bits(span->codes, stored + 2);
}

CODING_INLINE void read_q5_1(const uint8_t *stored, Span *span) {
    take_five_bits(span->codes, stored + 4);
}

CODING_INLINE void read_q2_k(const uint8_t *stored, Span *span) {
    for (size_t group = 0; group < 16; group++) {
        span->scale_factors[group] = (int8_t)(stored[group] & 15);
        span->bias_factors[group] = (int8_t) - (stored[group] >> 4);
    }
    for (unsigned block = 0; block < 8; block++)
        take_bits(span->codes + 32 * block, stored + 16 + 32 * (block / 4), 32, 2 * (block % 4), 2, 0);
}

CODING_INLINE void read_q3_k(const uint8_t *stored, Span *span) {
    const uint8_t *factors = stored + 96;
    for (unsigned group = 0; group < 16; group++)
        span->scale_factors[group] = (int8_t)((factors[group % 8] >> 4 * (group / 8) & 15) +
                                              16 * (factors[8 + group % 4] >> 2 * (group / 4) & 3) - 32);
    for (unsigned block = 0; block < 8; block++) {
        take_bits(span->codes + 32 * block, stored + 32 + 32 * (block / 4), 32, 2 * (block % 4), 2, 0);
        take_bits(span->codes + 32 * block, stored, 32, block, 1, 2);
    }
}

/* Sixteen factors of six bits. The later groups' top bits lie above the earlier groups' factors. */
CODING_INLINE void take_factor_pairs(const uint8_t *factors, Span *span) {
    for (size_t group = 0; group < 4; group++) {
        int scale = factors[group], bias = factors[4 + group], late = factors[8 + group];
        span->scale_factors[group] = (int8_t)(scale & 63);
        span->bias_factors[group] = (int8_t) - (bias & 63);
        span->scale_factors[4 + group] = (int8_t)((late & 15) + 16 * (scale >> 6));
        span->bias_factors[4 + group] = (int8_t) - ((late >> 4) + 16 * (bias >> 6));
    }
}

CODING_INLINE void read_q4_k(const uint8_t *stored, Span *span) {
    take_factor_pairs(stored + 4, span);
    for (unsigned block = 0; block < 8; block++)
        take_bits(span->codes + 32 * block, stored + 16 + 32 * (block / 2), 32, 4 * (block % 2), 4, 0);
}

CODING_INLINE void read_q5_k(const uint8_t *stored, Span *span) {
    take_factor_pairs(stored + 4, span);
    for (unsigned block = 0; block < 8; block++) {
        take_bits(span->codes + 32 * block, stored + 48 + 32 * (block / 2), 32, 4 * (block % 2), 4, 0);
        take_bits(span->codes + 32 * block, stored + 16, 32, block, 1, 4);
    }
}

CODING_INLINE void read_q6_k(const uint8_t *stored, Span *span) {
    memcpy(span->scale_factors, stored + 192, 16);
    for (unsigned block = 0; block < 8; block++) {
        unsigned half = block / 4, quarter = block % 4;
        take_bits(span->codes + 32 * block, stored + 64 * half + 32 * (quarter % 2), 32, 4 * (quarter / 2), 4,
                  0);
        take_bits(span->codes + 32 * block, stored + 128 + 32 * half, 32, 2 * quarter, 2, 4);
    }
}

CODING_INLINE void read_iq4_nl(const uint8_t *stored, Span *span) {
    read_q4_0(stored, span);
}

CODING_INLINE void read_iq4_xs(const uint8_t *stored, Span *span) {
    for (unsigned block = 0; block < 8; block++) {
        span->scale_factors[block] = (int8_t)((stored[4 + block / 2] >> 4 * (block % 2) & 15) +
                                              16 * (load_u16(stored + 2) >> 2 * block & 3) - 32);
        take_nibbles(span->codes + 32 * block, stored + 8 + 16 * block);
    }
}

#define SPAN_READER(NAME, name, id, bytes, scale_at, ...)                                                    \
    CODING_INLINE void span_read_##name(const uint8_t *stored, Span *span) {                                 \
        span->scale = load_u16(stored + (scale_at));                                                         \
        span->bias = (Coding){__VA_ARGS__}.biased ? load_u16(stored + (scale_at) + 2) : 0;                   \
        read_##name(stored, span);                                                                           \
    }
QUANT_TYPES(SPAN_READER)
