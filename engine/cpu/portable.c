/* The kernels in plain C: the reference for the others, and what runs where they cannot. */
#include <math.h>

#include "common/modelfile/half.h"
#include "engine/cpu/kernels.h"

static void clear_out(const Product *p) {
    for (size_t token = 0; !p->adds && token < p->tokens; token++)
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

static int32_t dot_half(const int8_t *weights, const int8_t *inputs) {
    int32_t dot = 0;
    for (size_t i = 0; i < QUANT_BLOCK / 2; i++)
        dot += weights[i] * inputs[i];
    return dot;
}

static void product_quantised(const Product *p, const Coding *coding) {
    clear_out(p);
    for (size_t b = 0; b < p->columns / QUANT_BLOCK; b++) {
        PanelBlock rows[PANEL_ROWS];
        for (size_t row = 0; row < PANEL_ROWS; row++)
            panel_read_block(coding, p->panel, b, row, &rows[row]);
        for (size_t token = 0; token < p->tokens; token++) {
            const InputBlock input = ((const InputBlock *)p->inputs)[token * p->input_stride + b];
            for (size_t half = 0, at = 0; half < 2; half++, at += QUANT_BLOCK / 2) {
                size_t group = at / coding->group;
                float sum = (float)(-input.debts[1 + half][0] - input.debts[1 + half][1]);
                for (size_t row = 0; row < PANEL_ROWS; row++)
                    p->out[token * p->out_stride + row] +=
                        input.scale *
                        (rows[row].scales[group] * (float)dot_half(rows[row].values + at, input.values + at) +
                         rows[row].biases[group] * sum);
            }
        }
    }
}

#define PRODUCT(NAME, name, ...)                                                                             \
    static void product_##name(const Product *p) {                                                           \
        product_quantised(p, &WEIGHT_TYPES[WEIGHT_##NAME].coding);                                           \
    }
QUANT_TYPES(PRODUCT)

static void quantize(const float *values, InputBlock *blocks, size_t count) {
    for (InputBlock *block = blocks; block < blocks + count / QUANT_BLOCK; block++, values += QUANT_BLOCK) {
        float largest = 0;
        for (size_t i = 0; i < QUANT_BLOCK; i++)
            largest = fabsf(values[i]) > largest ? fabsf(values[i]) : largest;
        float inverse = input_inverse_scale(largest);
        *block = (InputBlock){.scale = largest / 127};
        for (size_t i = 0; i < QUANT_BLOCK; i++) {
            block->values[i] = (int8_t)lrintf(values[i] * inverse);
            block->sum += (float)block->values[i];
            int16_t *whole = &block->debts[0][i / 2 % 2], *half = &block->debts[1 + i / 16][i / 2 % 2];
            *whole = (int16_t)(*whole - block->values[i]);
            *half = (int16_t)(*half - block->values[i]);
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

static float weigh(float *values, size_t count, float scale, float *largest) {
    for (size_t i = 0; i < count; i++)
        *largest = values[i] > *largest ? values[i] : *largest;
    double total = 0;
    for (size_t i = 0; i < count; i++) {
        float exponent = (values[i] - *largest) * scale;
        values[i] = exponent < SOFTMAX_FLOOR ? 0 : expf(exponent);
        total += values[i];
    }
    return (float)total;
}

static void narrow(const float *values, uint16_t *halves, size_t count) {
    for (size_t i = 0; i < count; i++)
        halves[i] = f16_from_float(fminf(fmaxf(values[i], -LARGEST_HALF), LARGEST_HALF));
}

static void widen(const int8_t *bytes, const uint16_t *scales, float *panel, size_t columns) {
    for (size_t column = 0; column < columns; column++) {
        float scale = f16_to_float(scales[column]);
        for (size_t row = 0; row < PANEL_ROWS; row++)
            *panel++ = scale * (float)*bytes++;
    }
}

static void swiglu(float *gate, const float *up, size_t count) {
    for (size_t i = 0; i < count; i++)
        gate[i] = gate[i] / (1 + expf(-gate[i])) * up[i];
}

#define PRODUCT_ENTRY(NAME, name, ...) product_##name,

void kernels_fill_portable(Kernels *kernels) {
    *kernels = (Kernels){
        .product = {product_f32, product_f16, product_bf16, QUANT_TYPES(PRODUCT_ENTRY)},
        .quantize = quantize,
        .rms_norm = rms_norm,
        .weigh = weigh,
        .narrow = narrow,
        .widen = widen,
        .swiglu = swiglu,
    };
}
