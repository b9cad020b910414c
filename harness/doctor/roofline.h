/* The speed that hardware allows one request. Generating a token reads each weight that it uses and the whole
 * cache, so bandwidth limits it. A prompt's tokens share those reads, so arithmetic limits them. */
#pragma once

#include "harness/doctor/vram_estimate.h"

/* Each may be NaN. */
typedef struct {
    double cpu_gbs, gpu_gbs, int8_gops;
} Rates;

/* With `depth` positions in the cache. A GPU of unknown bandwidth is taken to need no time, and the result is
 * NaN if that leaves nothing, or if the CPU has a part and no bandwidth. */
double roofline_gen_tps(const VramQuery *query, Rates rates, size_t offloaded, double depth);
/* The prompt's is NaN once a layer is offloaded. */
Roofline roofline_of(const VramQuery *query, Rates rates, size_t offloaded);
