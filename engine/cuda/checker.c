/* Makes the check's inputs, and records its errors. */
#include "engine/cuda/checker.h"

#include <math.h>

#include "common/modelfile/half.h"
#include "common/util/alloc.h"

void *checker_allocate(GpuChecker *checker, size_t count, size_t size) {
    void **slot = PUSH(checker->owned, checker->owned_count);
    return *slot = xcalloc(count, size);
}

float *checker_random(GpuChecker *checker, size_t count) {
    float *values = checker_allocate(checker, count, sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = (float)(rng_next(&checker->rng) % 4096) / 2048 - 1;
    return values;
}

CheckInput checker_floats(GpuChecker *checker, size_t count) {
    float *values = checker_random(checker, count);
    return (CheckInput){values, device_copy(checker->device, values, count * sizeof *values)};
}

uint16_t *checker_copy_halves(GpuChecker *checker, const float *values, size_t count) {
    uint16_t *halves = checker_allocate(checker, count, sizeof *halves);
    for (size_t i = 0; i < count; i++)
        halves[i] = f16_from_float(values[i]);
    return device_copy(checker->device, halves, count * sizeof *halves);
}

CheckInput checker_halves(GpuChecker *checker, size_t count) {
    float *values = checker_random(checker, count);
    return (CheckInput){values, checker_copy_halves(checker, values, count)};
}

void *checker_download(GpuChecker *checker, const void *from, size_t bytes) {
    void *copy = checker_allocate(checker, bytes, 1);
    checker->device->table->download(checker->device->gpu, copy, from, bytes);
    return copy;
}

float *checker_download_halves(GpuChecker *checker, const uint16_t *from, size_t count) {
    float *values = checker_allocate(checker, count, sizeof *values);
    WEIGHT_TYPES[WEIGHT_F16].decode(checker_download(checker, from, count * sizeof *from), values, count);
    return values;
}

GpuMatrix checker_matrix(GpuChecker *checker, Tensor shape, size_t count, const float **weights) {
    size_t total = count * shape.rows * shape.columns,
           expert_bytes = shape.rows * weight_row_bytes(shape.type, shape.columns);
    float *values = checker_random(checker, total);
    uint8_t *stored = checker_allocate(checker, count, expert_bytes);
    if (shape.type < WEIGHT_FIRST_READ_ONLY)
        weight_encode(shape.type, values, stored, total);
    else
        check_fill_weights(shape.type, stored, total, -1, &checker->rng);
    WEIGHT_TYPES[shape.type].decode(stored, values, total);
    *weights = values;
    Tensor *tensors = checker_allocate(checker, count, sizeof *tensors);
    for (size_t i = 0; i < count; i++) {
        tensors[i] = shape;
        tensors[i].data = stored + i * expert_bytes;
    }
    return device_copy_matrix(checker->device, tensors, count);
}

/* The logits take few values, so there are ties. The first expert is favoured, so it needs several tiles. */
GpuRouting checker_route(GpuChecker *checker, GpuRoute route, const float **logits) {
    size_t n_experts = route.routing.n_experts, count = route.tokens * n_experts;
    float *values = checker_random(checker, count);
    for (size_t i = 0; i < count; i++)
        values[i] = roundf(8 * values[i]) / 4 + (i % n_experts ? 0.0F : 3.0F);
    *logits = values;
    route.logits = device_copy(checker->device, values, count * sizeof *values);
    route.routing = device_routing(checker->device, n_experts, route.routing.n_used, route.tokens);
    checker->device->table->route(checker->device->gpu, &route);
    return route.routing;
}

size_t reference_expert(const float *logits, size_t n_experts, size_t rank) {
    for (size_t expert = 0;; expert++) {
        size_t better = 0;
        for (size_t other = 0; other < n_experts; other++)
            better += logits[other] > logits[expert] || (logits[other] == logits[expert] && other < expert);
        if (better == rank)
            return expert;
    }
}

void checker_compare(GpuChecker *checker, double got, ReferenceSum expected) {
    double error = got == expected.value ? 0 : fabs(got - expected.value) / expected.size;
    checker->result->worst_error = isnan(error) ? INFINITY : fmax(checker->result->worst_error, error);
}

void checker_require(GpuChecker *checker, bool holds) {
    if (!holds)
        checker->result->worst_error = INFINITY;
}

void checker_end_case(GpuChecker *checker) {
    for (size_t i = 0; i < checker->owned_count; i++)
        free(checker->owned[i]);
    free(checker->owned);
    checker->owned = NULL;
    checker->owned_count = 0;
    checker->result->cases++;
}
