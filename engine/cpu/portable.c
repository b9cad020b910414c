/* The kernels in plain C. They are the reference for the vector kernels, and run on CPUs that have none. */
#include <math.h>

#include "common/modelfile/half.h"
#include "engine/cpu/plain_rows.h"

static void clear_out(const MatmulArgs *args) {
    for (size_t token = 0; !args->accumulate && token < args->tokens; token++)
        memset(args->out + token * args->out_stride, 0, PANEL_ROWS * sizeof(float));
}

static size_t float_matmul(const MatmulArgs *args, WeightType type) {
    /* This many columns are decoded at once, and then used for every token. */
    enum { STEP = 32 };
    clear_out(args);
    for (size_t first = 0; first < args->columns; first += STEP) {
        size_t count = args->columns - first < STEP ? args->columns - first : STEP;
        float weights[STEP * PANEL_ROWS];
        WEIGHT_TYPES[type].decode(args->panel + panel_bytes(type, first), weights, count * PANEL_ROWS);
        for (size_t token = 0; token < args->tokens; token++) {
            const float *input = (const float *)args->inputs + token * args->input_stride + first;
            float *restrict out = args->out + token * args->out_stride;
            for (size_t column = 0; column < count; column++)
                for (size_t row = 0; row < PANEL_ROWS; row++)
                    out[row] += weights[column * PANEL_ROWS + row] * input[column];
        }
    }
    return 1;
}

static int32_t dot_half(const int8_t *weights, const int8_t *inputs) {
    int32_t dot = 0;
    for (size_t i = 0; i < QUANT_BLOCK / 2; i++)
        dot += weights[i] * inputs[i];
    return dot;
}

static size_t quantised_matmul(const MatmulArgs *args, QuantFormat format) {
    clear_out(args);
    for (size_t b = 0; b < args->columns / QUANT_BLOCK; b++) {
        PanelBlock rows[PANEL_ROWS];
        for (size_t row = 0; row < PANEL_ROWS; row++)
            panel_read_block(&format, args->panel, b, row, &rows[row]);
        for (size_t token = 0; token < args->tokens; token++) {
            const ActivationBlock input =
                ((const ActivationBlock *)args->inputs)[token * args->input_stride + b];
            for (size_t half = 0, at = 0; half < 2; half++, at += QUANT_BLOCK / 2) {
                size_t group = at / format.group_size;
                float sum = (float)(-input.neg_sums[1 + half][0] - input.neg_sums[1 + half][1]);
                for (size_t row = 0; row < PANEL_ROWS; row++)
                    args->out[token * args->out_stride + row] +=
                        input.scale *
                        (rows[row].scales[group] * (float)dot_half(rows[row].values + at, input.values + at) +
                         rows[row].mins[group] * sum);
            }
        }
    }
    return 1;
}

#include "engine/cpu/matmul_table.h"

static void quantize(const float *values, ActivationBlock *blocks, size_t count) {
    for (ActivationBlock *block = blocks; block < blocks + count / QUANT_BLOCK;
         block++, values += QUANT_BLOCK) {
        float largest = 0;
        for (size_t i = 0; i < QUANT_BLOCK; i++)
            largest = fabsf(values[i]) > largest ? fabsf(values[i]) : largest;
        float inverse = activation_inverse_scale(largest);
        *block = (ActivationBlock){.scale = largest / 127};
        for (size_t i = 0; i < QUANT_BLOCK; i++) {
            block->values[i] = (int8_t)lrintf(values[i] * inverse);
            block->sum += (float)block->values[i];
            block->offset -= 128 * block->values[i];
            int16_t *whole = &block->neg_sums[0][i / 2 % 2], *half = &block->neg_sums[1 + i / 16][i / 2 % 2];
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

static float online_softmax(float *values, size_t count, float scale, float *largest) {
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

static void to_f16(const float *values, uint16_t *halves, size_t count) {
    for (size_t i = 0; i < count; i++)
        halves[i] = f16_from_float(fminf(fmaxf(values[i], -LARGEST_F16), LARGEST_F16));
}

static void dequantize(const int8_t *bytes, const uint16_t *scales, float *panel, size_t columns) {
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

static void geglu(float *gate, const float *up, size_t count) {
    for (size_t i = 0; i < count; i++) {
        float x = gate[i];
        gate[i] = x / (1 + expf(x * (-GELU_LINEAR - GELU_CUBIC * (x * x)))) * up[i];
    }
}

void kernels_fill_portable(Kernels *kernels) {
    *kernels = (Kernels){
        /* These fit in the smallest common L2 cache together with one panel. */
        .chunk_input_bytes = 192 << 10,
        .quantize = quantize,
        .rms_norm = rms_norm,
        .online_softmax = online_softmax,
        .to_f16 = to_f16,
        .dequantize = dequantize,
        .swiglu = swiglu,
        .geglu = geglu,
    };
    fill_plain_rows(kernels);
    memcpy(kernels->matmul, MATMULS, sizeof MATMULS);
}
