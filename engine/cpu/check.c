/* The test inputs and the comparisons behind kernels_check. */
#include "engine/cpu/check.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "common/modelfile/half.h"
#include "common/util/alloc.h"

/* The rounding error of a float sum of 1,536 terms stays within this. One wrong term would give 20 times as
 * much. */
#define TOLERANCE 3e-5
#define GUARD (-12345.0F)
#define INITIAL_OUT 0.5F
/* A call has up to five panels, which is one more than the widest tile. They all hold the same 16 rows, each
 * turned by one row more than the last, so that only one panel's sums have to be worked out. */
enum { PANELS = 5 };
enum { MOST_TOKENS = 27, LONGEST = 1536, MOST_ROWS = PANELS * PANEL_ROWS, OUT_STRIDE = MOST_ROWS + 3 };

typedef enum { RANDOM, EXTREME, CONSTANT, OUTLIERS, TINY, ZERO, PATTERN_COUNT } InputPattern;

static void fill(float *values, size_t count, InputPattern pattern, Rng *rng) {
    for (size_t i = 0; i < count; i++) {
        float x = (float)(2 * rng_unit(rng) - 1);
        const float choices[PATTERN_COUNT] = {
            4 * x, x < 0 ? -300.0F : 300.0F, -100, i % 29 == 3 ? 2000 * x : x / 100, x * 1e-38F, 0};
        values[i] = choices[pattern];
    }
}

static void record_error(CheckResult *result, double got, double expected, double size) {
    double error = got == expected ? 0 : fabs(got - expected) / size;
    result->worst_error = fmax(result->worst_error, isnan(error) ? INFINITY : error);
}

static void check_guard(CheckResult *result, float value) {
    record_error(result, value, GUARD, 0);
}

void check_fill_weights(WeightType type, uint8_t *stored, size_t count, int byte, Rng *rng) {
    const WeightInfo *info = &WEIGHT_TYPES[type];
    const QuantFormat *format = &info->format;
    float unit = 1.0F / (float)(format->zero_point ? format->zero_point : 1U << format->low_bits) /
                 (quant_scaled_groups(*format) ? 32.0F : 1.0F);
    for (size_t at = 0; at < count; at += info->block_weights, stored += info->block_bytes) {
        for (size_t i = 0; i < info->block_bytes; i++)
            stored[i] = (uint8_t)(byte < 0 ? rng_next(rng) : (uint64_t)byte);
        for (size_t i = 0; i < quant_terms(*format); i++)
            store_u16(stored + info->scale_offset + 2 * i,
                      f16_from_float((float)(2 * rng_unit(rng) - 1) * unit));
    }
}

typedef struct {
    uint8_t scratch[LONGEST / QUANT_BLOCK * UNPACKED_BLOCK_BYTES + 64];
    float weights[PANEL_ROWS][LONGEST];
    uint8_t rows[PANEL_ROWS][LONGEST * sizeof(float)];
    uint8_t panels[MOST_ROWS * LONGEST * sizeof(float)];
    float inputs[MOST_TOKENS * LONGEST];
    ActivationBlock blocks[MOST_TOKENS * LONGEST / QUANT_BLOCK];
    float out[(MOST_TOKENS + 1) * OUT_STRIDE];
    float first_token[PANEL_ROWS]; /* its results when it is alone */
    double sums[MOST_TOKENS][PANEL_ROWS], sizes[MOST_TOKENS][PANEL_ROWS];
} MatmulFixture;

/* Fills the fixture, and leaves in `weights` and `inputs` the values that the kernel sees after
 * quantisation. */
static void prepare_matmul(MatmulFixture *w, WeightType type, size_t columns, InputPattern pattern,
                           Rng *rng) {
    const WeightInfo *info = &WEIGHT_TYPES[type];
    /* These bytes give every type its largest and smallest quants, which would overflow a careless kernel. */
    static const int EXTREME_BYTES[] = {0xFF, 0, 0x80, 0x7F};
    const uint8_t *rows[2 * PANEL_ROWS];
    for (size_t row = 0; row < PANEL_ROWS; row++) {
        fill(w->weights[row], columns, pattern == TINY ? RANDOM : pattern, rng);
        if (weight_is_quantised(type) && (type >= WEIGHT_FIRST_READ_ONLY || pattern == CONSTANT))
            check_fill_weights(type, w->rows[row], columns, pattern == CONSTANT ? EXTREME_BYTES[row % 4] : -1,
                               rng);
        else
            weight_encode(type, w->weights[row], w->rows[row], columns);
        info->decode(w->rows[row], w->weights[row], columns);
        rows[row] = rows[row + PANEL_ROWS] = w->rows[row];
    }
    for (size_t panel = 0; panel < PANELS; panel++)
        panel_pack(type, columns, rows + panel, w->panels + panel * panel_bytes(type, columns));
    fill(w->inputs, MOST_TOKENS * columns, pattern == TINY ? RANDOM : pattern, rng);
    if (info->block_weights == 1)
        return;
    kernels_for(ISA_PORTABLE).quantize(w->inputs, w->blocks, MOST_TOKENS * columns);
    for (size_t i = 0; i < MOST_TOKENS * columns; i++) {
        const ActivationBlock *block = &w->blocks[i / QUANT_BLOCK];
        w->inputs[i] = block->scale * (float)block->values[i % QUANT_BLOCK];
    }
}

static void sum_exactly(MatmulFixture *w, size_t columns) {
    for (size_t token = 0; token < MOST_TOKENS; token++)
        for (size_t row = 0; row < PANEL_ROWS; row++) {
            double sum = 0, size = 0;
            for (size_t column = 0; column < columns; column++) {
                double term = (double)w->weights[row][column] * w->inputs[token * columns + column];
                sum += term;
                size += fabs(term);
            }
            w->sums[token][row] = sum;
            w->sizes[token][row] = size;
        }
}

static bool is_result(const MatmulArgs *args, size_t at) {
    return at / OUT_STRIDE < args->tokens && at % OUT_STRIDE < args->panels * PANEL_ROWS;
}

static void check_call(const Kernels *kernels, WeightType type, const MatmulArgs *args, MatmulFixture *w,
                       CheckResult *result) {
    float initial = args->accumulate ? INITIAL_OUT : 0;
    for (size_t i = 0; i < COUNT_OF(w->out); i++)
        w->out[i] = args->accumulate && is_result(args, i) ? initial : GUARD;
    kernels->matmul[type](args);
    if (args->tokens == 1)
        memcpy(w->first_token, w->out, sizeof w->first_token);
    for (size_t i = 0; i < COUNT_OF(w->out); i++) {
        size_t token = i / OUT_STRIDE, at = i % OUT_STRIDE, row = (at + at / PANEL_ROWS) % PANEL_ROWS;
        if (!is_result(args, i)) {
            check_guard(result, w->out[i]);
            continue;
        }
        record_error(result, w->out[i], w->sums[token][row] + initial, w->sizes[token][row] + initial);
        if (!token)
            record_error(result, w->out[i], w->first_token[row], 0);
    }
    result->cases++;
}

static void check_matmul(const Kernels *kernels, WeightType type, CheckResult *result, Rng *rng) {
    static const size_t WIDTHS[] = {1, 7, 32, 33, 96, 256, 576, 768, LONGEST};
    /* Tokens and panels, for every size of tile and of what is left after it. */
    static const size_t CALLS[][2] = {{1, PANELS}, {2, 4},  {3, 4},          {4, 1},      {5, 4},
                                      {6, 1},      {7, 1},  {8, 1},          {9, PANELS}, {13, 1},
                                      {17, 2},     {19, 3}, {MOST_TOKENS, 2}};
    bool quantised = weight_is_quantised(type);
    MatmulFixture *w = xcalloc(1, sizeof *w);
    for (const size_t *columns = WIDTHS; columns < WIDTHS + COUNT_OF(WIDTHS); columns++)
        for (InputPattern pattern = 0;
             pattern < PATTERN_COUNT && *columns % WEIGHT_TYPES[type].block_weights == 0; pattern++) {
            prepare_matmul(w, type, *columns, pattern, rng);
            sum_exactly(w, *columns);
            for (size_t call = 0; call < COUNT_OF(CALLS); call++)
                check_call(kernels, type,
                           &(MatmulArgs){.panel = w->panels,
                                         .panels = CALLS[call][1],
                                         .panel_stride = panel_bytes(type, *columns),
                                         .columns = *columns,
                                         .inputs = quantised ? (const void *)w->blocks : w->inputs,
                                         .input_stride = quantised ? *columns / QUANT_BLOCK : *columns,
                                         .tokens = CALLS[call][0],
                                         .out = w->out,
                                         .out_stride = OUT_STRIDE,
                                         .accumulate = !quantised && pattern == EXTREME,
                                         .scratch = w->scratch + -(uintptr_t)w->scratch % 64},
                           w, result);
        }
    free(w);
}

/* Runs one row kernel on `a` and `b`, and leaves `count` results in `out`. Before the call, `out` is a copy
 * of `a`. */
typedef void RowCall(const Kernels *kernels, const float *a, const float *b, float *out, size_t count);

static void call_quantize(const Kernels *kernels, const float *a, const float *b, float *out, size_t count) {
    (void)b;
    ActivationBlock blocks[LONGEST / QUANT_BLOCK];
    kernels->quantize(a, blocks, count);
    for (size_t i = 0; i < count; i++) {
        const ActivationBlock *block = &blocks[i / QUANT_BLOCK];
        size_t at = i % QUANT_BLOCK;
        int neg_sum = at < 6 ? block->neg_sums[at / 2][at % 2] : 0;
        out[i] = block->scale * ((float)(block->values[at] + neg_sum) + (at == 6 ? block->sum : 0) +
                                 (at == 7 ? (float)block->offset : 0));
    }
}

static void call_rms_norm(const Kernels *kernels, const float *a, const float *b, float *out, size_t count) {
    kernels->rms_norm(a, b, out, count, 1e-5F);
}

static void call_online_softmax(const Kernels *kernels, const float *a, const float *b, float *out,
                                size_t count) {
    (void)a;
    float largest = *b, total = kernels->online_softmax(out, count, 0.125F, &largest);
    out[0] += total + fabsf(largest);
}

static void call_to_f16(const Kernels *kernels, const float *a, const float *b, float *out, size_t count) {
    uint16_t halves[LONGEST + 1] = {0};
    for (size_t i = 0; i < count; i++)
        out[i] = a[i] * b[i] * 100;
    kernels->to_f16(out, halves, count);
    for (size_t i = 0; i < count; i++)
        out[i] = halves[count] ? NAN : f16_to_float(halves[i]);
}

static void call_dequantize(const Kernels *kernels, const float *a, const float *b, float *out,
                            size_t count) {
    int8_t bytes[LONGEST];
    uint16_t scales[LONGEST];
    for (size_t i = 0; i < count; i++) {
        bytes[i] = (int8_t)(32 * b[i]);
        scales[i] = f16_from_float(a[i]);
    }
    kernels->dequantize(bytes, scales, out, count / PANEL_ROWS);
}

static void call_swiglu(const Kernels *kernels, const float *a, const float *b, float *out, size_t count) {
    (void)a;
    kernels->swiglu(out, b, count);
}

static void call_geglu(const Kernels *kernels, const float *a, const float *b, float *out, size_t count) {
    (void)a;
    kernels->geglu(out, b, count);
}

static void call_add_scaled(const Kernels *kernels, const float *a, const float *b, float *out,
                            size_t count) {
    (void)a;
    kernels->add_scaled(out, b, 0.3F, count);
}

/* The factors are powers of two, so that the products are exact even if the compiler fuses them. */
static void call_rope(const Kernels *kernels, const float *a, const float *b, float *out, size_t count) {
    (void)a;
    float cos_sin[LONGEST];
    for (size_t i = 0; i < count; i++)
        cos_sin[i] = ldexpf(b[i] < 0 ? -1 : 1, (int)fabsf(b[i]));
    kernels->rope(out, 2, count / 2, cos_sin);
}

static void check_row(const Kernels *kernels, RowCall *call, size_t multiple, CheckResult *result, Rng *rng) {
    static const size_t LENGTHS[] = {1, 2, 7, 8, 9, 31, 32, 64, 100, 576, 1001, LONGEST};
    const Kernels reference = kernels_for(ISA_PORTABLE);
    float a[LONGEST], b[LONGEST], got[LONGEST + 8], expected[LONGEST];
    for (const size_t *count = LENGTHS; count < LENGTHS + COUNT_OF(LENGTHS); count++)
        for (InputPattern pattern = 0; pattern < PATTERN_COUNT && *count % multiple == 0;
             pattern++, result->cases++) {
            fill(a, *count, pattern, rng);
            fill(b, *count, RANDOM, rng);
            memcpy(expected, a, *count * sizeof *a);
            for (size_t i = 0; i < COUNT_OF(got); i++)
                got[i] = i < *count ? a[i] : GUARD;
            call(&reference, a, b, expected, *count);
            call(kernels, a, b, got, *count);
            for (size_t i = 0; i < COUNT_OF(got); i++)
                if (i < *count)
                    record_error(result, got[i], expected[i], fabsf(expected[i]) + 1e-20F);
                else
                    check_guard(result, got[i]);
        }
}

bool kernels_check(const Kernels *kernels, CheckResult results[CHECK_COUNT]) {
    static const struct {
        const char *name;
        RowCall *call;
        size_t multiple;
    } ROWS[CHECK_COUNT - WEIGHT_TYPE_COUNT] = {
        {"quantize", call_quantize, QUANT_BLOCK},
        {"rms_norm", call_rms_norm, 1},
        {"online_softmax", call_online_softmax, 1},
        {"to_f16", call_to_f16, 1},
        {"dequantize", call_dequantize, PANEL_ROWS},
        {"swiglu", call_swiglu, 1},
        {"geglu", call_geglu, 1},
        {"add_scaled", call_add_scaled, 1},
        {"rope", call_rope, 4},
    };
    bool passed = true;
    for (size_t i = 0; i < CHECK_COUNT; i++) {
        CheckResult *result = &results[i];
        *result = (CheckResult){0};
        Rng rng = rng_stream(1, i);
        if (i < WEIGHT_TYPE_COUNT) {
            snprintf(result->kernel, sizeof result->kernel, "matmul %s", WEIGHT_TYPES[i].name);
            check_matmul(kernels, (WeightType)i, result, &rng);
        } else {
            size_t row = i - WEIGHT_TYPE_COUNT;
            snprintf(result->kernel, sizeof result->kernel, "%s", ROWS[row].name);
            check_row(kernels, ROWS[row].call, ROWS[row].multiple, result, &rng);
        }
        result->passed = result->worst_error <= TOLERANCE;
        passed &= result->passed;
    }
    return passed;
}
