/* An open CUDA device, through the module. A zeroed Device is closed. */
#pragma once

#include "common/modelfile/model_file.h"
#include "common/os/hash.h"
#include "engine/cuda/gpu.h"

/* Names the module, where it does not lie beside the program. */
#define GPU_MODULE_VARIABLE "TOKPACE_CUDA_MODULE"

typedef struct {
    const GpuTable *table;
    Gpu *gpu;
    GpuInfo info;
    Hash identity; /* of the device, its driver and the module together */
    /* While this is set, nothing is allocated or uploaded, and what would be is added up in `counted_bytes`.
     */
    bool counting;
    size_t counted_bytes;
} Device;

/* Close `device` afterwards, even on failure. */
bool device_open(Device *device, Error *err);
/* False after any failure so far. */
bool device_check(const Device *device, Error *err);
void *device_allocate(Device *device, size_t bytes);
void *device_copy(Device *device, const void *from, size_t bytes);
GpuMatrix device_copy_matrix(Device *device, const Tensor *tensor);
/* A vector of any type, as floats. */
float *device_copy_vector(Device *device, const Tensor *tensor);
/* For products of up to `tokens` rows of up to `columns`, expanding up to `weights` at a time. */
GpuScratch device_scratch(Device *device, size_t tokens, size_t columns, size_t weights);
void device_close(Device *device);
