/* Reads the blocks of each quantised type, as a GGUF file lays them out, into a SuperBlock. The functions are
 * inline so that loading a model runs at the speed of memory. */
#pragma once

#include "common/modelfile/half.h"
#include "common/modelfile/quant_format.h"

typedef uint8_t Bytes16 __attribute__((vector_size(16)));

/* From each of `count` stored bytes, takes `bits` bits starting at bit `shift`, and puts them at bit `to_bit`
 * of the matching quant. The call with a `to_bit` of 0 must come first, because it overwrites the quants. */
QUANT_INLINE void take_bits(uint8_t *quants, const uint8_t *stored, size_t count, unsigned shift,
                            unsigned bits, unsigned to_bit) {
    for (size_t at = 0; at < count; at += sizeof(Bytes16)) {
        Bytes16 from, to = {0};
        memcpy(&from, stored + at, sizeof from);
        if (to_bit)
            memcpy(&to, quants + at, sizeof to);
        to |= (from >> shift & (uint8_t)((1U << bits) - 1)) << to_bit;
        memcpy(quants + at, &to, sizeof to);
    }
}

QUANT_INLINE void take_nibbles(uint8_t *quants, const uint8_t *stored) {
    take_bits(quants, stored, 16, 0, 4, 0);
    take_bits(quants + 16, stored, 16, 4, 4, 0);
}

/* Q5_0 and Q5_1 store the fifth bits of 32 quants in four bytes, followed by the low nibbles. */
QUANT_INLINE void take_five_bits(uint8_t *quants, const uint8_t *stored) {
    take_nibbles(quants, stored + 4);
    for (size_t half = 0; half < 2; half++) {
        /* The multiplications copy each of two bytes eight times, and the mask keeps bit i in copy i. */
        typedef uint64_t Longs2 __attribute__((vector_size(16)));
        Longs2 copies = {stored[2 * half] * 0x0101010101010101ULL,
                         stored[2 * half + 1] * 0x0101010101010101ULL};
        Bytes16 sixteen;
        memcpy(&sixteen, quants + 16 * half, sizeof sixteen);
        sixteen |= (Bytes16)((Bytes16)(copies & 0x8040201008040201ULL) != 0) & 16;
        memcpy(quants + 16 * half, &sixteen, sizeof sixteen);
    }
}

/* Each read_NAME fills the quants, and the group scales and mins. The super-block's own scale and min are
 * read by super_block_read_NAME, at the end of this file. */

QUANT_INLINE void read_q8_0(const uint8_t *stored, SuperBlock *super_block) {
    for (size_t at = 0; at < QUANT_BLOCK; at++)
        super_block->quants[at] = stored[2 + at] ^ 0x80;
}

QUANT_INLINE void read_q4_0(const uint8_t *stored, SuperBlock *super_block) {
    take_nibbles(super_block->quants, stored + 2);
}

QUANT_INLINE void read_q4_1(const uint8_t *stored, SuperBlock *super_block) {
    take_nibbles(super_block->quants, stored + 4);
}

QUANT_INLINE void read_q5_0(const uint8_t *stored, SuperBlock *super_block) {
    take_five_bits(super_block->quants, stored + 2);
}

QUANT_INLINE void read_q5_1(const uint8_t *stored, SuperBlock *super_block) {
    take_five_bits(super_block->quants, stored + 4);
}

QUANT_INLINE void read_q2_k(const uint8_t *stored, SuperBlock *super_block) {
    for (size_t group = 0; group < 16; group++) {
        super_block->group_scales[group] = (int8_t)(stored[group] & 15);
        super_block->group_mins[group] = (int8_t) - (stored[group] >> 4);
    }
    for (unsigned block = 0; block < 8; block++)
        take_bits(super_block->quants + 32 * block, stored + 16 + 32 * (block / 4), 32, 2 * (block % 4), 2,
                  0);
}

QUANT_INLINE void read_q3_k(const uint8_t *stored, SuperBlock *super_block) {
    const uint8_t *packed = stored + 96;
    for (unsigned group = 0; group < 16; group++)
        super_block->group_scales[group] = (int8_t)((packed[group % 8] >> 4 * (group / 8) & 15) +
                                                    16 * (packed[8 + group % 4] >> 2 * (group / 4) & 3) - 32);
    for (unsigned block = 0; block < 8; block++) {
        take_bits(super_block->quants + 32 * block, stored + 32 + 32 * (block / 4), 32, 2 * (block % 4), 2,
                  0);
        take_bits(super_block->quants + 32 * block, stored, 32, block, 1, 2);
    }
}

/* Q4_K and Q5_K pack eight scales and eight mins, of six bits each, into 12 bytes. The top two bits for
 * groups 4 to 7 are stored above the six bits for groups 0 to 3. These types subtract their mins, so the mins
 * are negated. */
QUANT_INLINE void take_scales_and_mins(const uint8_t *packed, SuperBlock *super_block) {
    uint32_t words[3];
    memcpy(words, packed, sizeof words);
    uint64_t terms[2];
    for (unsigned i = 0; i < 2; i++)
        terms[i] = (words[i] & 0x3F3F3F3F) |
                   (uint64_t)((words[2] >> 4 * i & 0x0F0F0F0F) | (words[i] >> 2 & 0x30303030)) << 32;
    /* Each byte is taken from 128, so that none borrows from the next. */
    terms[1] = (0x8080808080808080ULL - terms[1]) ^ 0x8080808080808080ULL;
    memcpy(super_block->group_scales, &terms[0], sizeof *terms);
    memcpy(super_block->group_mins, &terms[1], sizeof *terms);
}

QUANT_INLINE void read_q4_k(const uint8_t *stored, SuperBlock *super_block) {
    take_scales_and_mins(stored + 4, super_block);
    for (unsigned block = 0; block < 8; block++)
        take_bits(super_block->quants + 32 * block, stored + 16 + 32 * (block / 2), 32, 4 * (block % 2), 4,
                  0);
}

QUANT_INLINE void read_q5_k(const uint8_t *stored, SuperBlock *super_block) {
    take_scales_and_mins(stored + 4, super_block);
    for (unsigned block = 0; block < 8; block++) {
        take_bits(super_block->quants + 32 * block, stored + 48 + 32 * (block / 2), 32, 4 * (block % 2), 4,
                  0);
        take_bits(super_block->quants + 32 * block, stored + 16, 32, block, 1, 4);
    }
}

QUANT_INLINE void read_q6_k(const uint8_t *stored, SuperBlock *super_block) {
    memcpy(super_block->group_scales, stored + 192, 16);
    for (unsigned block = 0; block < 8; block++) {
        unsigned half = block / 4, quarter = block % 4;
        take_bits(super_block->quants + 32 * block, stored + 64 * half + 32 * (quarter % 2), 32,
                  4 * (quarter / 2), 4, 0);
        take_bits(super_block->quants + 32 * block, stored + 128 + 32 * half, 32, 2 * quarter, 2, 4);
    }
}

QUANT_INLINE void read_iq4_nl(const uint8_t *stored, SuperBlock *super_block) {
    read_q4_0(stored, super_block);
}

QUANT_INLINE void read_iq4_xs(const uint8_t *stored, SuperBlock *super_block) {
    for (unsigned block = 0; block < 8; block++) {
        super_block->group_scales[block] = (int8_t)((stored[4 + block / 2] >> 4 * (block % 2) & 15) +
                                                    16 * (load_u16(stored + 2) >> 2 * block & 3) - 32);
        take_nibbles(super_block->quants + 32 * block, stored + 8 + 16 * block);
    }
}

#define SUPER_BLOCK_READER(NAME, name, id, bytes, scale_offset, ...)                                         \
    QUANT_INLINE void super_block_read_##name(const uint8_t *stored, SuperBlock *super_block) {              \
        super_block->scale = load_u16(stored + (scale_offset));                                              \
        super_block->min = (QuantFormat){__VA_ARGS__}.has_mins ? load_u16(stored + (scale_offset) + 2) : 0;  \
        read_##name(stored, super_block);                                                                    \
    }
QUANT_TYPES(SUPER_BLOCK_READER)
