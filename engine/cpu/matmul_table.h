/* Defines MATMULS, the table with one matmul function for each weight type. The including file first defines
 * float_matmul(args, type) and quantised_matmul(args, format), and each entry calls one of the two with a
 * constant. They multiply as many of the first panels as suits their tiles, and return that number. */
#pragma once

#include "engine/cpu/kernels.h"

static inline void skip_panels(MatmulArgs *args, size_t count) {
    args->panel += count * args->panel_stride;
    args->out += count * PANEL_ROWS;
    args->panels -= count;
}

#define DEFINE_MATMUL(name, multiply, constant)                                                              \
    static void matmul_##name(const MatmulArgs *args) {                                                      \
        for (MatmulArgs left = *args; left.panels;)                                                          \
            skip_panels(&left, multiply(&left, constant));                                                   \
    }
DEFINE_MATMUL(f32, float_matmul, WEIGHT_F32)
DEFINE_MATMUL(f16, float_matmul, WEIGHT_F16)
DEFINE_MATMUL(bf16, float_matmul, WEIGHT_BF16)

#define DEFINE_QUANTISED_MATMUL(NAME, name, id, bytes, scale_offset, ...)                                    \
    DEFINE_MATMUL(name, quantised_matmul, ((QuantFormat){__VA_ARGS__}))
QUANT_TYPES(DEFINE_QUANTISED_MATMUL)

#define MATMUL_ENTRY(NAME, name, ...) matmul_##name,
static void (*const MATMULS[WEIGHT_TYPE_COUNT])(const MatmulArgs *) = {matmul_f32, matmul_f16, matmul_bf16,
                                                                       QUANT_TYPES(MATMUL_ENTRY)};
