/* The test inputs and the reference computations behind device_check_kernels. */
#include "engine/cuda/check.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "common/os/file.h"
#include "common/util/alloc.h"
#include "common/util/rng.h"

/* The tolerances are relative to the root of the sum of a result's squared terms. One wrong term among a few
 * thousand gives an error of 2%. Rounding the activations gives about 0.4% with int8, and 0.03% with F16. */
#define INT8_TOLERANCE 0.02
#define F16_TOLERANCE 0.003
#define F32_TOLERANCE 1e-4
#define EPSILON 1e-5F
/* A size that is aligned, as those of real prompts are. cuBLAS uses other kernels for aligned sizes than for
 * odd ones. */
enum { TILE = 32 };

typedef struct {
    CudaDevice *device;
    Rng rng;
    CheckResult *result;
} GpuChecker;

static float *random_floats(GpuChecker *checker, size_t count) {
    float *values = xcalloc(count, sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = (float)(2 * rng_unit(&checker->rng) - 1);
    return values;
}

static void *copy_floats(GpuChecker *checker, const float *values, size_t count) {
    return device_copy(checker->device, values, count * sizeof *values);
}

static void compare(GpuChecker *checker, double got, double expected, double size) {
    double error = fabs(got - expected) / size;
    checker->result->worst_error = isnan(error) ? INFINITY : fmax(checker->result->worst_error, error);
}

/* Copies `weights` to the device as `type`, and replaces them by the values that the device's matrix
 * holds. */
static GpuMatrix copy_matrix(GpuChecker *checker, WeightType type, float *weights, size_t rows,
                             size_t columns) {
    uint8_t *stored = xcalloc(rows, weight_row_bytes(type, columns));
    if (type < WEIGHT_FIRST_READ_ONLY)
        weight_encode(type, weights, stored, rows * columns);
    else
        check_fill_weights(type, stored, rows * columns, -1, &checker->rng);
    WEIGHT_TYPES[type].decode(stored, weights, rows * columns);
    GpuMatrix matrix = device_copy_matrix(
        checker->device, &(Tensor){.rows = rows, .columns = columns, .type = type, .data = stored});
    free(stored);
    return matrix;
}

typedef struct {
    double value, size;
} ReferenceSum;

/* The reference dot product. If `norm` is not NULL, the input first goes through an RMS norm with those
 * weights. */
static ReferenceSum dot(const float *weights, const float *input, const float *norm, size_t columns) {
    double sum = 0, squares = 0, input_squares = 0;
    for (size_t i = 0; i < columns; i++) {
        double term = (double)weights[i] * input[i] * (norm ? norm[i] : 1);
        sum += term;
        squares += term * term;
        input_squares += (double)input[i] * input[i];
    }
    double scale = norm ? 1 / sqrt(input_squares / (double)columns + EPSILON) : 1;
    return (ReferenceSum){sum * scale, sqrt(squares) * scale};
}

/* Checks one matmul. GPU_STORE uses three matrices, GPU_ADD one and GPU_SWIGLU two. `input_rows` selects the
 * tokens in reverse order. If `captured` is set, the matmul is captured in a graph before its input is
 * uploaded, and then the graph is launched. */
static void check_matmul(GpuChecker *checker, WeightType type, GpuOutputMode mode, size_t tokens,
                         size_t columns, bool captured) {
    CudaDevice *device = checker->device;
    static const size_t MATRIX_COUNTS[] = {[GPU_STORE] = 3, [GPU_ADD] = 1, [GPU_SWIGLU] = 2};
    size_t count = MATRIX_COUNTS[mode];
    size_t rows[] = {tokens == TILE ? 2 * TILE : 7, mode == GPU_SWIGLU ? 7 : 2, 5};
    float *input = random_floats(checker, tokens * columns),
          *norm = mode == GPU_ADD ? NULL : random_floats(checker, columns);
    float *weights[3], *before = random_floats(checker, tokens * rows[0]),
                       *got = xcalloc(tokens * rows[0], sizeof *got);
    uint32_t *input_rows = xcalloc(tokens, sizeof *input_rows);
    for (size_t token = 0; token < tokens; token++)
        input_rows[token] = (uint32_t)(tokens - 1 - token);
    float *uploaded = device_allocate(device, tokens * columns * sizeof *input);
    GpuMatmul job = {.input = uploaded,
                     .input_rows = device_copy(device, input_rows, tokens * sizeof *input_rows),
                     .tokens = (uint32_t)tokens,
                     .norm = norm ? copy_floats(checker, norm, columns) : NULL,
                     .epsilon = EPSILON,
                     .mode = mode,
                     .count = (uint32_t)count,
                     .scratch =
                         device_scratch(device, tokens, columns, (tokens == TILE ? rows[0] : 4) * columns)};
    for (size_t i = 0; i < count; i++) {
        weights[i] = random_floats(checker, rows[i] * columns);
        job.matrices[i] = copy_matrix(checker, type, weights[i], rows[i], columns);
        job.outs[i] = copy_floats(checker, before, tokens * rows[i]);
    }
    if (captured) {
        device->table->begin_capture(device->gpu);
        device->table->matmul(device->gpu, &job);
        device->table->end_capture(device->gpu);
    }
    device->table->upload(device->gpu, uploaded, input, tokens * columns * sizeof *input);
    if (captured)
        device->table->launch_graph(device->gpu);
    else
        device->table->matmul(device->gpu, &job);
    for (size_t i = 0; i < (mode == GPU_STORE ? count : 1); i++) {
        device->table->download(device->gpu, got, job.outs[i], tokens * rows[i] * sizeof *got);
        for (size_t at = 0; at < tokens * rows[i]; at++) {
            const float *own = input + input_rows[at / rows[i]] * columns;
            ReferenceSum sum = dot(weights[i] + at % rows[i] * columns, own, norm, columns);
            if (mode == GPU_SWIGLU) {
                ReferenceSum up = dot(weights[1] + at % rows[i] * columns, own, norm, columns);
                double gate = sum.value / (1 + exp(-sum.value));
                sum = (ReferenceSum){gate * up.value, (fabs(gate) + sum.size / 10) * up.size +
                                                          1.1 * fabs(up.value) * sum.size};
            }
            compare(checker, got[at], sum.value + (mode == GPU_ADD ? before[at] : 0), sum.size);
        }
    }
    checker->result->cases++;
    void *owned[] = {input, norm, before, got, input_rows};
    for (size_t i = 0; i < COUNT_OF(owned); i++)
        free(owned[i]);
    for (size_t i = 0; i < count; i++)
        free(weights[i]);
}

static void check_matmuls(GpuChecker *checker, WeightType type, size_t tokens, bool captured) {
    /* The short rows leave some lanes of a warp without work. The long rows reach the loop that loads ahead,
     * in the types that have that loop. */
    size_t step = MAX(WEIGHT_TYPES[type].block_weights, GPU_ROW_STEP),
           lengths[] = {3 * step, type < WEIGHT_FIRST_READ_ONLY ? 4096 + 5 * step : 1024 + step};
    for (size_t i = 0; i < COUNT_OF(lengths); i++)
        for (GpuOutputMode mode = GPU_STORE; mode <= GPU_SWIGLU; mode++)
            check_matmul(checker, type, mode, mode == GPU_STORE && tokens <= GPU_FEW_TOKENS ? 1 : tokens,
                         lengths[i], captured);
}

enum { HEADS = 4, KV_HEADS = 2, SEQUENCES = 2, POSITIONS = 21, ALL_TOKENS = SEQUENCES * POSITIONS };

static double rotated(const float *head, size_t at, size_t position, const float *frequencies) {
    double angle = (double)position * frequencies[at / 2];
    return head[at] * cos(angle) + (at % 2 ? head[at - 1] : -head[at + 1]) * sin(angle);
}

typedef struct {
    size_t size;
    float *frequencies, *queries, *keys, *values, *got;
} AttentionFixture;

/* Compares one head of one token with the reference. The tokens alternate between the two sequences. */
static void compare_head(GpuChecker *checker, const AttentionFixture *fixture, size_t token, size_t head) {
    size_t size = fixture->size;
    double output[GPU_LARGEST_HEAD] = {0}, total = 0;
    for (size_t seen = token % SEQUENCES; seen <= token; seen += SEQUENCES) {
        size_t origin = (seen * KV_HEADS + head / (HEADS / KV_HEADS)) * size;
        double score = 0;
        for (size_t i = 0; i < size; i++)
            score += rotated(fixture->queries + (token * HEADS + head) * size, i, token / SEQUENCES,
                             fixture->frequencies) *
                     rotated(fixture->keys + origin, i, seen / SEQUENCES, fixture->frequencies);
        double weight = exp(score / sqrt((double)size));
        total += weight;
        for (size_t i = 0; i < size; i++)
            output[i] += weight * fixture->values[origin + i];
    }
    for (size_t i = 0; i < size; i++)
        compare(checker, fixture->got[(token * HEADS + head) * size + i], output[i] / total, 1);
}

/* Runs a prompt for both sequences, and then one decoding step on the same KV cache. */
static void check_attention(GpuChecker *checker, size_t size) {
    CudaDevice *device = checker->device;
    size_t queries = HEADS * size, keys = KV_HEADS * size;
    AttentionFixture fixture = {size,
                                random_floats(checker, size / 2),
                                random_floats(checker, ALL_TOKENS * queries),
                                random_floats(checker, ALL_TOKENS * keys),
                                random_floats(checker, ALL_TOKENS * keys),
                                xcalloc(ALL_TOKENS * queries, sizeof(float))};
    GpuTokenPosition positions[ALL_TOKENS];
    for (uint32_t token = 0; token < ALL_TOKENS; token++)
        positions[token] = (GpuTokenPosition){token / SEQUENCES, token % SEQUENCES};
    GpuAttention job = {.n_heads = HEADS,
                        .n_kv_heads = KV_HEADS,
                        .head_dim = (uint32_t)size,
                        .context = POSITIONS,
                        .rope_attn_factor = 1,
                        .frequencies = copy_floats(checker, fixture.frequencies, size / 2),
                        .cache = device_allocate(device, ALL_TOKENS * keys * 2 * sizeof(uint16_t))};
    for (size_t first = 0; first < ALL_TOKENS; first += job.tokens) {
        job.tokens = first ? SEQUENCES : ALL_TOKENS - SEQUENCES;
        job.positions = device_copy(device, positions + first, job.tokens * sizeof *positions);
        job.queries = copy_floats(checker, fixture.queries + first * queries, job.tokens * queries);
        job.keys = copy_floats(checker, fixture.keys + first * keys, job.tokens * keys);
        job.values = copy_floats(checker, fixture.values + first * keys, job.tokens * keys);
        job.out = device_allocate(device, job.tokens * queries * sizeof(float));
        device->table->attend(device->gpu, &job);
        device->table->download(device->gpu, fixture.got + first * queries, job.out,
                                job.tokens * queries * sizeof(float));
        checker->result->cases++;
    }
    for (size_t at = 0; at < (size_t)ALL_TOKENS * HEADS; at++)
        compare_head(checker, &fixture, at / HEADS, at % HEADS);
    float *owned[] = {fixture.frequencies, fixture.queries, fixture.keys, fixture.values, fixture.got};
    for (size_t i = 0; i < COUNT_OF(owned); i++)
        free(owned[i]);
}

static void finish_result(GpuChecker *checker, const char *kernel, const char *type, double tolerance) {
    CheckResult *result = checker->result++;
    snprintf(result->kernel, sizeof result->kernel, "%s%s", kernel, type);
    result->passed = result->worst_error <= tolerance;
}

bool device_check_kernels(CudaDevice *device, CheckResult results[DEVICE_CHECK_COUNT], Error *err) {
    memset(results, 0, DEVICE_CHECK_COUNT * sizeof *results);
    GpuChecker checker = {device, {1}, results};
    for (WeightType type = 0; type < WEIGHT_TYPE_COUNT; type++) {
        check_matmuls(&checker, type, 3, false);
        finish_result(&checker, "decode ", WEIGHT_TYPES[type].name,
                      WEIGHT_TYPES[type].block_weights > 1 ? INT8_TOLERANCE : F32_TOLERANCE);
        check_matmuls(&checker, type, GPU_FEW_TOKENS + 1, false);
        check_matmul(&checker, type, GPU_ADD, TILE, 256, false);
        finish_result(&checker, "prompt ", WEIGHT_TYPES[type].name, F16_TOLERANCE);
    }
    const size_t head_sizes[] = {40, 128, GPU_LARGEST_HEAD};
    for (size_t i = 0; i < COUNT_OF(head_sizes); i++)
        check_attention(&checker, head_sizes[i]);
    finish_result(&checker, "attention", "", F16_TOLERANCE);
    check_matmuls(&checker, WEIGHT_F16, 1, true);
    finish_result(&checker, "graph", "", F32_TOLERANCE);
    if (!device_check(device, err))
        return false;
    for (const CheckResult *result = results; result < results + DEVICE_CHECK_COUNT; result++)
        if (!result->passed)
            return FAIL(
                err,
                "CUDA: the kernel '%s' differs from the CPU reference by %.1e on %s, so it gives no figures",
                result->kernel, result->worst_error, device->info.name);
    return true;
}

bool device_check_once(const CudaDevice *device, Error *err) {
    char *name = xprintf("cuda-checked/%s", device->identity.hex), *stamp = path_in_cache(name);
    CudaDevice own = {0};
    CheckResult results[DEVICE_CHECK_COUNT];
    bool known = file_exists(stamp),
         ok = known || (device_open(&own, err) && device_check_kernels(&own, results, err));
    /* A failure to write is ignored. The device is then checked again at the next start. */
    if (ok && !known)
        file_write(stamp, device->info.name, &(Error){0});
    device_close(&own);
    free(stamp);
    free(name);
    return ok;
}
