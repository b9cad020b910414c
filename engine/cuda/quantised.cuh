/* Reading any quantised type by its Coding, which is a constant wherever these are inlined. Blocks are
 * numbered through the whole matrix. */
#pragma once

#include "engine/cuda/module.cuh"

__device__ static __forceinline__ void load_block(Coding coding, const GpuMatrix &matrix, size_t block,
                                                  uint32_t *words) {
    if (coding.low_bits == 4) {
        uint4 low = __ldcs((const uint4 *)matrix.values + block);
        words[0] = low.x, words[1] = low.y, words[2] = low.z, words[3] = low.w;
    }
    for (unsigned i = 0; coding.low_bits != 4 && i < coding.low_bits; i++)
        words[i] = ((const uint32_t *)matrix.values)[block * coding.low_bits + i];
    for (unsigned i = 0; i < coding.high_bits; i++)
        words[coding.low_bits + i] = matrix.tops[block * coding.high_bits + i];
}

/* The scale of the group that has weight `at`, or as the second `term` its bias. */
__device__ static __forceinline__ float group_term(Coding coding, const GpuMatrix &matrix, size_t at,
                                                   unsigned term) {
    unsigned terms = 1U + coding.biased;
    float shared = term < terms ? from_half(matrix.scales[at / coding.span * terms + term]) : 0;
    int factor =
        coding_factors(coding) && term < terms ? matrix.factors[at / coding.group * terms + term] : 1;
    return shared * (float)factor;
}

/* One lane's share of a row: a block at a time. `first` is where the token's input starts. */
__device__ static __forceinline__ float dot_coded(Coding coding, const GpuMatrix &matrix, unsigned row,
                                                  const GpuScratch &input, size_t first) {
    unsigned blocks = matrix.columns / QUANT_BLOCK, steps = coding.group / 4;
    /* The product is of signed bytes, so values of eight bits lose their offset first. */
    bool wide = coding.offset == 128;
    float sum = 0;
    for (unsigned block = threadIdx.x % WARP; block < blocks; block += WARP) {
        size_t own = (size_t)row * blocks + block;
        uint32_t words[BLOCK_STEPS];
        load_block(coding, matrix, own, words);
        const uint4 *bytes = (const uint4 *)(input.bytes + first) + 2 * block;
        uint4 early = bytes[0], late = bytes[1];
        const uint32_t inputs[BLOCK_STEPS] = {early.x, early.y, early.z, early.w,
                                              late.x,  late.y,  late.z,  late.w};
        for (unsigned start = 0; start < BLOCK_STEPS; start += steps) {
            int dot = 0, total = 0;
            for (unsigned step = start; step < start + steps; step++) {
                dot = __dp4a((int)(coding_step(coding, words, step) ^ (wide ? 0x80808080U : 0)),
                             (int)inputs[step], dot);
                total = __dp4a(0x01010101, (int)inputs[step], total);
            }
            size_t at = own * QUANT_BLOCK + 4 * start;
            sum +=
                input.byte_scales[first / QUANT_BLOCK + block] *
                (group_term(coding, matrix, at, 0) * (float)(dot - (wide ? 0 : (int)coding.offset * total)) +
                 group_term(coding, matrix, at, 1) * (float)total);
        }
    }
    return sum;
}

/* GPU_ROW_STEP weights from `at`, which is a multiple of that. */
__device__ static __forceinline__ void expand_coded(Coding coding, const GpuMatrix &matrix, size_t at,
                                                    float *weights) {
    uint32_t words[BLOCK_STEPS];
    load_block(coding, matrix, at / QUANT_BLOCK, words);
    float scale = group_term(coding, matrix, at, 0), bias = group_term(coding, matrix, at, 1);
    for (unsigned i = 0; i < GPU_ROW_STEP; i++) {
        uint32_t values = coding_step(coding, words, (unsigned)(at % QUANT_BLOCK + i) / 4);
        weights[i] = scale * (float)((int)(values >> 8 * (i % 4) & 255) - (int)coding.offset) + bias;
    }
}
