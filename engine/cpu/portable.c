/* The kernels in plain C: the reference for the others, and what runs where they cannot. */
#include <math.h>

#include "common/modelfile/half.h"
#include "engine/cpu/kernels.h"

static void clear_out(const Product *p) {
    for (size_t token = 0; token < p->tokens; token++)
        memset(p->out + token * p->out_stride, 0, PANEL_ROWS * sizeof(float));
}

static void product_floats(const Product *p, WeightType type) {
    enum { STEP = 32 }; /* columns decoded at once, and used for every token */
    clear_out(p);
    for (size_t first = 0; first < p->columns; first += STEP) {
        size_t count = p->columns - first < STEP ? p->columns - first : STEP;
        float weights[STEP * PANEL_ROWS];
        WEIGHT_TYPES[type].decode(p->panel + panel_bytes(type, first), weights, count * PANEL_ROWS);
        for (size_t token = 0; token < p->tokens; token++) {
            const float *input = (const float *)p->inputs + token * p->input_stride + first;
            float *restrict out = p->out + token * p->out_stride;
            for (size_t column = 0; column < count; column++)
                for (size_t row = 0; row < PANEL_ROWS; row++)
                    out[row] += weights[column * PANEL_ROWS + row] * input[column];
        }
    }
}

static void product_f32(const Product *p) {
    product_floats(p, WEIGHT_F32);
}

static void product_f16(const Product *p) {
    product_floats(p, WEIGHT_F16);
}

static void product_bf16(const Product *p) {
    product_floats(p, WEIGHT_BF16);
}

static void unpack_row(WeightType type, const uint8_t *block, size_t row, int8_t weights[QUANT_BLOCK]) {
    const uint8_t *bytes = block + PANEL_SCALE_BYTES + 4 * row;
    for (size_t group = 0; group < (type == WEIGHT_Q8_0 ? 8 : 4); group++)
        memcpy(weights + 4 * group, bytes + group * PANEL_GROUP_BYTES, 4);
    for (size_t i = 0; type == WEIGHT_Q4_0 && i < QUANT_BLOCK / 2; i++) {
        weights[i + QUANT_BLOCK / 2] = (int8_t)(((uint8_t)weights[i] >> 4) - 8);
        weights[i] = (int8_t)((weights[i] & 15) - 8);
    }
}

static void product_quantised(const Product *p, WeightType type) {
    clear_out(p);
    for (size_t b = 0; b < p->columns / QUANT_BLOCK; b++) {
        const uint8_t *block = p->panel + b * panel_bytes(type, QUANT_BLOCK);
        int8_t weights[PANEL_ROWS][QUANT_BLOCK];
        float scales[PANEL_ROWS];
        for (size_t row = 0; row < PANEL_ROWS; row++) {
            unpack_row(type, block, row, weights[row]);
            scales[row] = f16_to_float(load_u16(block + 2 * row));
        }
        for (size_t token = 0; token < p->tokens; token++) {
            const InputBlock input = ((const InputBlock *)p->inputs)[token * p->input_stride + b];
            for (size_t row = 0; row < PANEL_ROWS; row++) {
                int32_t dot = 0;
                for (size_t i = 0; i < QUANT_BLOCK; i++)
                    dot += weights[row][i] * input.values[i];
                p->out[token * p->out_stride + row] += (float)dot * (scales[row] * input.scale);
            }
        }
    }
}

static void product_q8_0(const Product *p) {
    product_quantised(p, WEIGHT_Q8_0);
}

static void product_q4_0(const Product *p) {
    product_quantised(p, WEIGHT_Q4_0);
}

static void quantize(const float *values, InputBlock *blocks, size_t count) {
    for (InputBlock *block = blocks; block < blocks + count / QUANT_BLOCK; block++, values += QUANT_BLOCK) {
        float largest = 0;
        for (size_t i = 0; i < QUANT_BLOCK; i++)
            largest = fabsf(values[i]) > largest ? fabsf(values[i]) : largest;
        float inverse = input_inverse_scale(largest);
        *block = (InputBlock){.scale = largest / 127};
        for (size_t i = 0; i < QUANT_BLOCK; i++) {
            block->values[i] = (int8_t)lrintf(values[i] * inverse);
            block->sum += block->values[i];
        }
    }
}

static void rms_norm(const float *values, const float *weights, float *out, size_t count, float epsilon) {
    double squares = 0;
    for (size_t i = 0; i < count; i++)
        squares += (double)values[i] * values[i];
    float scale = 1 / sqrtf((float)(squares / (double)count) + epsilon);
    for (size_t i = 0; i < count; i++)
        out[i] = values[i] * scale * weights[i];
}

static void softmax(float *values, size_t count, float scale) {
    float largest = values[0];
    for (size_t i = 1; i < count; i++)
        largest = values[i] > largest ? values[i] : largest;
    double total = 0;
    for (size_t i = 0; i < count; i++) {
        float exponent = (values[i] - largest) * scale;
        values[i] = exponent < SOFTMAX_FLOOR ? 0 : expf(exponent);
        total += values[i];
    }
    float inverse = (float)(1 / total);
    for (size_t i = 0; i < count; i++)
        values[i] *= inverse;
}

static void swiglu(float *gate, const float *up, size_t count) {
    for (size_t i = 0; i < count; i++)
        gate[i] = gate[i] / (1 + expf(-gate[i])) * up[i];
}

void kernels_fill_portable(Kernels *kernels) {
    *kernels = (Kernels){
        .product = {[WEIGHT_F32] = product_f32,
                    [WEIGHT_F16] = product_f16,
                    [WEIGHT_BF16] = product_bf16,
                    [WEIGHT_Q8_0] = product_q8_0,
                    [WEIGHT_Q4_0] = product_q4_0},
        .quantize = quantize,
        .rms_norm = rms_norm,
        .softmax = softmax,
        .swiglu = swiglu,
    };
}
