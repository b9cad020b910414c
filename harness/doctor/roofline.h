/* The roofline: the highest speed that the hardware allows one request. Generating a token reads every weight
 * that the token uses and the whole KV cache, so memory bandwidth limits generation. A prompt's tokens are
 * processed together with one read of the weights, so arithmetic limits the prompt. */
#pragma once

#include "harness/doctor/vram_estimate.h"

/* Bandwidths in GB/s, and the CPU's billions of 8-bit operations a second. Each may be NaN. */
typedef struct {
    double cpu_gbs, gpu_gbs, int8_gops;
} HardwareRates;

/* The limit on generation, with `offloaded` layers on the GPU and `depth` tokens in the cache. If the GPU's
 * bandwidth is unknown, its layers count as taking no time. The result is NaN if no time is left, or if the
 * CPU has weights and its bandwidth is unknown. */
double roofline_gen_tps(const VramQuery *query, HardwareRates rates, size_t offloaded, double depth);
/* The limit on the prompt is NaN if any layer is offloaded, because the GPU's arithmetic rate is not known.
 */
Roofline roofline_of(const VramQuery *query, HardwareRates rates, size_t offloaded);
