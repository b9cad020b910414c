/* Defines MATMULS, the table with one matmul function for each weight type. The including file first defines
 * float_matmul(args, type) and quantised_matmul(args, format), and each entry calls one of the two with a
 * constant. */
#pragma once

#include "engine/cpu/kernels.h"

static void matmul_f32(const MatmulArgs *args) {
    float_matmul(args, WEIGHT_F32);
}

static void matmul_f16(const MatmulArgs *args) {
    float_matmul(args, WEIGHT_F16);
}

static void matmul_bf16(const MatmulArgs *args) {
    float_matmul(args, WEIGHT_BF16);
}

#define DEFINE_MATMUL(NAME, name, id, bytes, scale_offset, ...)                                              \
    static void matmul_##name(const MatmulArgs *args) {                                                      \
        quantised_matmul(args, (QuantFormat){__VA_ARGS__});                                                  \
    }
QUANT_TYPES(DEFINE_MATMUL)

#define MATMUL_ENTRY(NAME, name, ...) matmul_##name,
static void (*const MATMULS[WEIGHT_TYPE_COUNT])(const MatmulArgs *) = {matmul_f32, matmul_f16, matmul_bf16,
                                                                       QUANT_TYPES(MATMUL_ENTRY)};
