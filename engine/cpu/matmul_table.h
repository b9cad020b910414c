/* Compiles the including file's `quantised_product` once for each type, and lists those with the float ones.
 */
#pragma once

#include "engine/cpu/float_tiles.h"

#define PRODUCT(NAME, name, id, bytes, scale_at, ...)                                                        \
    static void product_##name(const Product *p) {                                                           \
        quantised_product(p, (Coding){__VA_ARGS__});                                                         \
    }
QUANT_TYPES(PRODUCT)

#define PRODUCT_ENTRY(NAME, name, ...) product_##name,
static void (*const PRODUCTS[WEIGHT_TYPE_COUNT])(const Product *) = {product_f32, product_f16, product_bf16,
                                                                     QUANT_TYPES(PRODUCT_ENTRY)};
