/* Device functions that read any quantised type, given its QuantFormat. The format is a constant wherever
 * they are inlined. Block and weight indices count through the whole matrix. */
#pragma once

#include "engine/cuda/module.cuh"

__device__ static __forceinline__ void load_block(QuantFormat format, const GpuMatrix &matrix, size_t block,
                                                  uint32_t *words) {
    if (format.low_bits == 4) {
        uint4 low = __ldcs((const uint4 *)matrix.values + block);
        words[0] = low.x, words[1] = low.y, words[2] = low.z, words[3] = low.w;
    }
    for (unsigned i = 0; format.low_bits != 4 && i < format.low_bits; i++)
        words[i] = ((const uint32_t *)matrix.values)[block * format.low_bits + i];
    for (unsigned i = 0; i < format.high_bits; i++)
        words[format.low_bits + i] = matrix.high_planes[block * format.high_bits + i];
}

/* Returns the effective scale (`term` 0) or min (`term` 1) of the group that holds weight number `at`. */
__device__ static __forceinline__ float group_term(QuantFormat format, const GpuMatrix &matrix, size_t at,
                                                   unsigned term) {
    unsigned terms = quant_terms(format);
    float shared = term < terms ? from_half(matrix.scales[at / format.super_block_size * terms + term]) : 0;
    int factor = quant_scaled_groups(format) && term < terms
                     ? matrix.group_scales[at / format.group_size * terms + term]
                     : 1;
    return shared * (float)factor;
}

/* Returns one lane's part of a row's dot product, computed a block at a time. `first` is the index in `input`
 * where the token's activations start. */
__device__ static __forceinline__ float dot_quantised(QuantFormat format, const GpuMatrix &matrix,
                                                      unsigned row, const GpuScratch &input, size_t first) {
    unsigned blocks = matrix.columns / QUANT_BLOCK, steps = format.group_size / 4;
    /* __dp4a multiplies signed bytes, so 8-bit values have their zero point removed first, by flipping their
     * top bit. */
    bool is_8_bit = format.zero_point == 128;
    float sum = 0;
    for (unsigned block = threadIdx.x % WARP; block < blocks; block += WARP) {
        size_t matrix_block = (size_t)row * blocks + block;
        uint32_t words[BLOCK_STEPS];
        load_block(format, matrix, matrix_block, words);
        const uint4 *bytes = (const uint4 *)(input.bytes + first) + 2 * block;
        uint4 low = bytes[0], high = bytes[1];
        const uint32_t inputs[BLOCK_STEPS] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
        for (unsigned start = 0; start < BLOCK_STEPS; start += steps) {
            int dot = 0, total = 0;
            for (unsigned step = start; step < start + steps; step++) {
                dot = __dp4a((int)(quant_unpack_step(format, words, step) ^ (is_8_bit ? 0x80808080U : 0)),
                             (int)inputs[step], dot);
                total = __dp4a(0x01010101, (int)inputs[step], total);
            }
            size_t at = matrix_block * QUANT_BLOCK + 4 * start;
            sum += input.byte_scales[first / QUANT_BLOCK + block] *
                   (group_term(format, matrix, at, 0) *
                        (float)(dot - (is_8_bit ? 0 : (int)format.zero_point * total)) +
                    group_term(format, matrix, at, 1) * (float)total);
        }
    }
    return sum;
}

/* Dequantises GPU_ROW_STEP weights, starting at weight number `at`, which must be a multiple of
 * GPU_ROW_STEP. */
__device__ static __forceinline__ void dequantize_weights(QuantFormat format, const GpuMatrix &matrix,
                                                          size_t at, float *weights) {
    uint32_t words[BLOCK_STEPS];
    load_block(format, matrix, at / QUANT_BLOCK, words);
    float scale = group_term(format, matrix, at, 0), min = group_term(format, matrix, at, 1);
    for (unsigned i = 0; i < GPU_ROW_STEP; i++) {
        uint32_t values = quant_unpack_step(format, words, (unsigned)(at % QUANT_BLOCK + i) / 4);
        weights[i] = scale * (float)((int)(values >> 8 * (i % 4) & 255) - (int)format.zero_point) + min;
    }
}
