#include "engine/cuda/check.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "common/os/file.h"
#include "common/util/alloc.h"
#include "common/util/rng.h"

/* Of a result's natural size, which is the root of its terms' squares. One wrong term among the few thousand
 * here already shows as 2%. Activations in int8 err by about 0.4%, and in F16 by 0.03%. */
#define INT8_TOLERANCE 0.02
#define F16_TOLERANCE 0.003
#define F32_TOLERANCE 1e-4
#define EPSILON 1e-5F
/* Real prompts have aligned shapes, for which cuBLAS picks other kernels than for odd ones. */
enum { TILE = 32 };

typedef struct {
    Device *device;
    Rng rng;
    CheckResult *result;
} Checker;

static float *random_floats(Checker *checker, size_t count) {
    float *values = xcalloc(count, sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = (float)(2 * rng_unit(&checker->rng) - 1);
    return values;
}

static void *copy_floats(Checker *checker, const float *values, size_t count) {
    return device_copy(checker->device, values, count * sizeof *values);
}

static void compare(Checker *checker, double got, double expected, double size) {
    double error = fabs(got - expected) / size;
    checker->result->worst_error = isnan(error) ? INFINITY : fmax(checker->result->worst_error, error);
}

/* Leaves in `weights` what the matrix really holds. */
static GpuMatrix copy_matrix(Checker *checker, WeightType type, float *weights, size_t rows, size_t columns) {
    uint8_t *stored = xcalloc(rows, weight_row_bytes(type, columns));
    if (type < WEIGHT_READ_ONLY)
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
} Sum;

/* `norm` may be NULL. */
static Sum dot(const float *weights, const float *input, const float *norm, size_t columns) {
    double sum = 0, squares = 0, input_squares = 0;
    for (size_t i = 0; i < columns; i++) {
        double term = (double)weights[i] * input[i] * (norm ? norm[i] : 1);
        sum += term;
        squares += term * term;
        input_squares += (double)input[i] * input[i];
    }
    double scale = norm ? 1 / sqrt(input_squares / (double)columns + EPSILON) : 1;
    return (Sum){sum * scale, sqrt(squares) * scale};
}

/* Three matrices are stored, one is added, and two are gated. The tokens are picked in reverse. A recorded
 * product is replayed on an input that came later. */
static void check_product(Checker *checker, WeightType type, GpuMode mode, size_t tokens, size_t columns,
                          bool recorded) {
    Device *device = checker->device;
    size_t count = mode == GPU_STORE ? 3
                   : mode == GPU_ADD ? 1
                                     : 2,
           rows[] = {tokens == TILE ? 2 * TILE : 7, mode == GPU_GATED ? 7 : 2, 5};
    float *input = random_floats(checker, tokens * columns),
          *norm = mode == GPU_ADD ? NULL : random_floats(checker, columns);
    float *weights[3], *before = random_floats(checker, tokens * rows[0]),
                       *got = xcalloc(tokens * rows[0], sizeof *got);
    uint32_t *picks = xcalloc(tokens, sizeof *picks);
    for (size_t token = 0; token < tokens; token++)
        picks[token] = (uint32_t)(tokens - 1 - token);
    float *uploaded = device_allocate(device, tokens * columns * sizeof *input);
    GpuProduct product = {
        .input = uploaded,
        .picks = device_copy(device, picks, tokens * sizeof *picks),
        .tokens = (uint32_t)tokens,
        .norm = norm ? copy_floats(checker, norm, columns) : NULL,
        .epsilon = EPSILON,
        .mode = mode,
        .count = (uint32_t)count,
        .scratch = device_scratch(device, tokens, columns, (tokens == TILE ? rows[0] : 4) * columns)};
    for (size_t i = 0; i < count; i++) {
        product.matrices[i] = copy_matrix(
            checker, type, weights[i] = random_floats(checker, rows[i] * columns), rows[i], columns);
        product.outs[i] = copy_floats(checker, before, tokens * rows[i]);
    }
    if (recorded) {
        device->table->begin_recording(device->gpu);
        device->table->multiply(device->gpu, &product);
        device->table->end_recording(device->gpu);
    }
    device->table->upload(device->gpu, uploaded, input, tokens * columns * sizeof *input);
    if (recorded)
        device->table->replay(device->gpu);
    else
        device->table->multiply(device->gpu, &product);
    for (size_t i = 0; i < (mode == GPU_STORE ? count : 1); i++) {
        device->table->download(device->gpu, got, product.outs[i], tokens * rows[i] * sizeof *got);
        for (size_t at = 0; at < tokens * rows[i]; at++) {
            const float *own = input + picks[at / rows[i]] * columns;
            Sum sum = dot(weights[i] + at % rows[i] * columns, own, norm, columns);
            if (mode == GPU_GATED) {
                Sum up = dot(weights[1] + at % rows[i] * columns, own, norm, columns);
                double gate = sum.value / (1 + exp(-sum.value));
                sum = (Sum){gate * up.value,
                            (fabs(gate) + sum.size / 10) * up.size + 1.1 * fabs(up.value) * sum.size};
            }
            compare(checker, got[at], sum.value + (mode == GPU_ADD ? before[at] : 0), sum.size);
        }
    }
    checker->result->cases++;
    void *owned[] = {input, norm, before, got, picks};
    for (size_t i = 0; i < COUNT_OF(owned); i++)
        free(owned[i]);
    for (size_t i = 0; i < count; i++)
        free(weights[i]);
}

static void check_products(Checker *checker, WeightType type, size_t tokens, bool recorded) {
    /* Under one piece for each lane, and past the loads that go ahead, for the types that have those. */
    size_t step = MAX(WEIGHT_TYPES[type].block_weights, GPU_ROW_STEP),
           lengths[] = {3 * step, type < WEIGHT_READ_ONLY ? 4096 + 5 * step : 1024 + step};
    for (size_t i = 0; i < COUNT_OF(lengths); i++)
        for (GpuMode mode = GPU_STORE; mode <= GPU_GATED; mode++)
            check_product(checker, type, mode, mode == GPU_STORE && tokens <= GPU_FEW_TOKENS ? 1 : tokens,
                          lengths[i], recorded);
}

enum { HEADS = 4, KV_HEADS = 2, SEQUENCES = 2, POSITIONS = 21, ALL_TOKENS = SEQUENCES * POSITIONS };

static double turned(const float *head, size_t at, size_t position, const float *frequencies) {
    double angle = (double)position * frequencies[at / 2];
    return head[at] * cos(angle) + (at % 2 ? head[at - 1] : -head[at + 1]) * sin(angle);
}

typedef struct {
    size_t size;
    float *frequencies, *queries, *keys, *values, *got;
} Heads;

/* Tokens alternate between the sequences. */
static void compare_head(Checker *checker, const Heads *heads, size_t token, size_t head) {
    size_t size = heads->size;
    double mix[GPU_LARGEST_HEAD] = {0}, total = 0;
    for (size_t seen = token % SEQUENCES; seen <= token; seen += SEQUENCES) {
        size_t origin = (seen * KV_HEADS + head / (HEADS / KV_HEADS)) * size;
        double score = 0;
        for (size_t i = 0; i < size; i++)
            score += turned(heads->queries + (token * HEADS + head) * size, i, token / SEQUENCES,
                            heads->frequencies) *
                     turned(heads->keys + origin, i, seen / SEQUENCES, heads->frequencies);
        double weight = exp(score / sqrt((double)size));
        total += weight;
        for (size_t i = 0; i < size; i++)
            mix[i] += weight * heads->values[origin + i];
    }
    for (size_t i = 0; i < size; i++)
        compare(checker, heads->got[(token * HEADS + head) * size + i], mix[i] / total, 1);
}

/* A prompt, and then a step of both sequences on its cache. */
static void check_attention(Checker *checker, size_t size) {
    Device *device = checker->device;
    size_t queries = HEADS * size, keys = KV_HEADS * size;
    Heads heads = {size,
                   random_floats(checker, size / 2),
                   random_floats(checker, ALL_TOKENS * queries),
                   random_floats(checker, ALL_TOKENS * keys),
                   random_floats(checker, ALL_TOKENS * keys),
                   xcalloc(ALL_TOKENS * queries, sizeof(float))};
    GpuPlace places[ALL_TOKENS];
    for (uint32_t token = 0; token < ALL_TOKENS; token++)
        places[token] = (GpuPlace){token / SEQUENCES, token % SEQUENCES};
    GpuAttention job = {.heads = HEADS,
                        .kv_heads = KV_HEADS,
                        .head_size = (uint32_t)size,
                        .context = POSITIONS,
                        .rope_gain = 1,
                        .frequencies = copy_floats(checker, heads.frequencies, size / 2),
                        .cache = device_allocate(device, ALL_TOKENS * keys * 2 * sizeof(uint16_t))};
    for (size_t first = 0; first < ALL_TOKENS; first += job.tokens) {
        job.tokens = first ? SEQUENCES : ALL_TOKENS - SEQUENCES;
        job.places = device_copy(device, places + first, job.tokens * sizeof *places);
        job.queries = copy_floats(checker, heads.queries + first * queries, job.tokens * queries);
        job.keys = copy_floats(checker, heads.keys + first * keys, job.tokens * keys);
        job.values = copy_floats(checker, heads.values + first * keys, job.tokens * keys);
        job.out = device_allocate(device, job.tokens * queries * sizeof(float));
        device->table->attend(device->gpu, &job);
        device->table->download(device->gpu, heads.got + first * queries, job.out,
                                job.tokens * queries * sizeof(float));
        checker->result->cases++;
    }
    for (size_t at = 0; at < (size_t)ALL_TOKENS * HEADS; at++)
        compare_head(checker, &heads, at / HEADS, at % HEADS);
    float *owned[] = {heads.frequencies, heads.queries, heads.keys, heads.values, heads.got};
    for (size_t i = 0; i < COUNT_OF(owned); i++)
        free(owned[i]);
}

static void conclude(Checker *checker, const char *kernel, const char *type, double tolerance) {
    CheckResult *result = checker->result++;
    snprintf(result->kernel, sizeof result->kernel, "%s%s", kernel, type);
    result->passed = result->worst_error <= tolerance;
}

bool device_check_kernels(Device *device, CheckResult results[DEVICE_CHECK_COUNT], Error *err) {
    memset(results, 0, DEVICE_CHECK_COUNT * sizeof *results);
    Checker checker = {device, {1}, results};
    for (WeightType type = 0; type < WEIGHT_TYPE_COUNT; type++) {
        check_products(&checker, type, 3, false);
        conclude(&checker, "decode ", WEIGHT_TYPES[type].name,
                 WEIGHT_TYPES[type].block_weights > 1 ? INT8_TOLERANCE : F32_TOLERANCE);
        check_products(&checker, type, GPU_FEW_TOKENS + 1, false);
        check_product(&checker, type, GPU_ADD, TILE, 256, false);
        conclude(&checker, "prompt ", WEIGHT_TYPES[type].name, F16_TOLERANCE);
    }
    const size_t head_sizes[] = {40, 128, GPU_LARGEST_HEAD};
    for (size_t i = 0; i < COUNT_OF(head_sizes); i++)
        check_attention(&checker, head_sizes[i]);
    conclude(&checker, "attention", "", F16_TOLERANCE);
    check_products(&checker, WEIGHT_F16, 1, true);
    conclude(&checker, "graph", "", F32_TOLERANCE);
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

bool device_check_once(const Device *device, Error *err) {
    char *name = xprintf("cuda-checked/%s", device->identity.hex), *stamp = path_in_cache(name);
    Device own = {0};
    CheckResult results[DEVICE_CHECK_COUNT];
    bool known = file_exists(stamp),
         ok = known || (device_open(&own, err) && device_check_kernels(&own, results, err));
    /* Without a cache it is checked at every start. */
    if (ok && !known)
        file_write(stamp, device->info.name, &(Error){0});
    device_close(&own);
    free(stamp);
    free(name);
    return ok;
}
