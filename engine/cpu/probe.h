/* The two rates that limit inference on a CPU. Each is the best of many short trials, since other work can
 * only slow one down. */
#pragma once

#include "engine/cpu/kernels.h"

typedef struct {
    double bandwidth_gbs; /* of reads that miss the caches */
    double int8_gops;     /* a multiplication and an addition count as two */
    size_t buffer_bytes;
} Probe;

/* The trials take `seconds`, or as long as one of each does. */
bool probe_measure(Probe *probe, Isa isa, size_t threads, double seconds, Error *err);

/* Each does `rounds` times PEAK_PRODUCTS int8 multiply-adds with no traffic to memory. The result is only
 * there to keep the work from being optimised away. PEAK_SUMS independent sums hide the units' latency. */
enum { PEAK_SUMS = 12, PEAK_PRODUCTS = 64 * PEAK_SUMS };
int32_t peak_avx2(size_t rounds);
int32_t peak_avx512(size_t rounds);
