/* Times a large copy and a large matmul on the device. */
#include "engine/cuda/probe.h"

#include "common/modelfile/half.h"
#include "common/os/clock.h"
#include "common/util/alloc.h"
#include "common/util/rng.h"

/* The matrices grow with the device, so that they fill it and are far larger than its L2 cache. */
enum { ROWS_PER_MULTIPROCESSOR = 64, ROW_STEP = 256, CALLS_PER_ROUND = 8 };

static void copy_products(const CudaDevice *device, const GpuMatmul *job) {
    size_t half = (size_t)job->tokens * job->tokens / 2;
    device->table->copy(device->gpu, job->products + half, job->products, half * sizeof(float));
}

static void multiply(const CudaDevice *device, const GpuMatmul *job) {
    device->table->matmul(device->gpu, job);
}

/* Returns the seconds of one call, in the fastest round. */
static double fastest_call_s(const CudaDevice *device, void (*call)(const CudaDevice *, const GpuMatmul *),
                             const GpuMatmul *job, double time_s) {
    int64_t fastest = INT64_MAX, end = clock_now_ns() + s_to_ns(time_s);
    for (size_t round = 0; round < 2 || clock_now_ns() < end; round++) {
        int64_t start = clock_now_ns();
        for (size_t i = 0; i < CALLS_PER_ROUND; i++)
            call(device, job);
        device_wait(device);
        int64_t elapsed = clock_now_ns() - start;
        fastest = MIN(fastest, elapsed);
    }
    return ns_to_s(fastest) / CALLS_PER_ROUND;
}

bool device_probe(CudaDevice *device, double time_s, GpuProbeResult *result, Error *err) {
    size_t size = round_up((size_t)device->info.multiprocessors * ROWS_PER_MULTIPROCESSOR, ROW_STEP),
           count = size * size;
    /* The values are random, because zeros take less power and so allow a faster clock. */
    uint16_t *values = xcalloc(count, sizeof *values);
    Rng rng = {1};
    for (size_t i = 0; i < count; i++)
        values[i] = f16_from_float((float)rng_unit(&rng) - 0.5F);
    Tensor matrix = {.rows = size, .columns = size, .type = WEIGHT_F16, .data = (const uint8_t *)values};
    GpuMatmul job = {.input = device_copy(device, values, count * sizeof *values),
                     .tokens = (uint32_t)size,
                     .count = 1,
                     .matrices = {device_copy_matrix(device, &matrix, 1)},
                     .scale = 1,
                     .products = device_allocate(device, count * sizeof(float))};
    free(values);
    if (!device_check(device, err))
        return false;
    result->f16_tflops =
        2.0 * (double)(count * size) / fastest_call_s(device, multiply, &job, time_s / 2) / 1e12;
    result->copy_gbs =
        (double)(count * sizeof(float)) / fastest_call_s(device, copy_products, &job, time_s / 2) / 1e9;
    return device_check(device, err);
}
