/* Runs every check of a device's kernels, and remembers a device that has passed. */
#include "engine/cuda/check.h"

#include <stdio.h>
#include <string.h>

#include "common/os/file.h"
#include "common/util/alloc.h"
#include "engine/cuda/checker.h"

/* The tolerances are relative to the root of the sum of a result's squared terms. One wrong term among a few
 * thousand gives an error of 2%, and rounding to F16 about 0.03%. */
#define F16_TOLERANCE 0.003
#define F32_TOLERANCE 1e-4

static const struct {
    const char *name;
    void (*run)(GpuChecker *checker);
    double tolerance;
} CHECKS[] = {
    {"gate", check_gates, F16_TOLERANCE},
    {"rope", check_heads, F16_TOLERANCE},
    {"attention", check_attention, F16_TOLERANCE},
    {"split cache", check_split_attention, F16_TOLERANCE},
    {"residual", check_residual, F32_TOLERANCE},
    {"routing", check_routing, F32_TOLERANCE},
    {"experts", check_experts, F16_TOLERANCE},
    {"batching", check_batching, 0},
    {"graph", check_graph, 0},
};
_Static_assert(2 * WEIGHT_TYPE_COUNT + COUNT_OF(CHECKS) == DEVICE_CHECK_COUNT, "every check has a result");

static void finish_result(GpuChecker *checker, const char *kernel, const char *type, double tolerance) {
    CheckResult *result = checker->result++;
    snprintf(result->kernel, sizeof result->kernel, "%s%s", kernel, type);
    result->passed = result->worst_error <= tolerance;
}

bool device_check_kernels(CudaDevice *device, CheckResult results[DEVICE_CHECK_COUNT], Error *err) {
    memset(results, 0, DEVICE_CHECK_COUNT * sizeof *results);
    GpuChecker checker = {.device = device, .rng = {1}, .result = results};
    for (WeightType type = 0; type < WEIGHT_TYPE_COUNT; type++) {
        check_decode_matmul(&checker, type);
        finish_result(&checker, "decode ", WEIGHT_TYPES[type].name,
                      weight_is_quantised(type) ? F16_TOLERANCE : F32_TOLERANCE);
        check_prompt_matmul(&checker, type);
        finish_result(&checker, "prompt ", WEIGHT_TYPES[type].name, F16_TOLERANCE);
    }
    for (size_t i = 0; i < COUNT_OF(CHECKS); i++) {
        CHECKS[i].run(&checker);
        finish_result(&checker, CHECKS[i].name, "", CHECKS[i].tolerance);
    }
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
