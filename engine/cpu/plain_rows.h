/* Row kernels in plain C, which the compiler vectorises. Each instruction set's file includes them, and so
 * has a copy that uses its own vectors. */
#pragma once

#include "engine/cpu/kernels.h"

static void add_scaled(float *restrict sums, const float *restrict values, float factor, size_t count) {
    for (size_t i = 0; i < count; i++)
        sums[i] += factor * values[i];
}

static void apply_rope(float *restrict heads, size_t count, size_t head_dim, const float *restrict cos_sin) {
    for (size_t head = 0; head < count; head++, heads += head_dim)
        for (size_t i = 0; i < head_dim; i += 2) {
            float x = heads[i], y = heads[i + 1];
            heads[i] = x * cos_sin[i] - y * cos_sin[i + 1];
            heads[i + 1] = x * cos_sin[i + 1] + y * cos_sin[i];
        }
}

static void fill_plain_rows(Kernels *kernels) {
    kernels->add_scaled = add_scaled;
    kernels->rope = apply_rope;
}
