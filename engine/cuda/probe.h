/* Measures a GPU's limits, against which the back end's speed is judged. */
#pragma once

#include "engine/cuda/device.h"

typedef struct {
    double copy_gbs;   /* the bytes read and written by a copy within the device */
    double f16_tflops; /* cuBLAS on large square matrices of F16, with F32 sums */
} GpuProbeResult;

/* Takes about `time_s` seconds. The memory that it uses stays allocated until the device is closed. */
bool device_probe(CudaDevice *device, double time_s, GpuProbeResult *result, Error *err);
