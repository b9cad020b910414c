/* Measures the two rates that limit inference on a CPU: memory bandwidth and int8 arithmetic. Each is the
 * best of many short repetitions, because other work on the machine can only make a repetition slower. */
#pragma once

#include "engine/cpu/kernels.h"

typedef struct {
    double bandwidth_gbs; /* of reads that miss the caches */
    double int8_gops;     /* a multiplication and an addition count as two */
    size_t buffer_bytes;
} ProbeResult;

/* Measures for about `seconds`, but always completes one repetition for each rate. */
bool probe_measure(ProbeResult *probe, Isa isa, size_t threads, double seconds, Error *err);

/* Each function does `iterations` times PEAK_MULTIPLY_ADDS int8 multiply-adds, without touching memory. It
 * returns a value only to keep the compiler from removing the work. PEAK_SUMS independent sums hide the
 * instructions' latency. */
enum { PEAK_SUMS = 12, PEAK_MULTIPLY_ADDS = 64 * PEAK_SUMS };
int32_t peak_avx2(size_t iterations);
int32_t peak_avx512(size_t iterations);
