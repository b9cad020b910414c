/* An open CUDA device, driven through the dynamically loaded module (see gpu.h). A zeroed CudaDevice is
 * closed. */
#pragma once

#include "common/modelfile/model_file.h"
#include "common/util/hash.h"
#include "engine/cuda/gpu.h"

/* This environment variable gives the module's path, if the module is not beside the program. */
#define GPU_MODULE_VARIABLE "TOKPACE_CUDA_MODULE"

typedef struct {
    const GpuTable *table;
    Gpu *gpu;
    GpuInfo info;
    Hash identity; /* a hash of the GPU, its driver and the module together */
    /* During a dry run nothing is allocated or uploaded, and `counted_bytes` adds up what would have been
     * allocated. */
    bool dry_run;
    size_t counted_bytes;
} CudaDevice;

/* Close `device` afterwards, even on failure. */
bool device_open(CudaDevice *device, Error *err);
/* Returns false if any call on the device has failed so far. */
bool device_check(const CudaDevice *device, Error *err);
void *device_allocate(CudaDevice *device, size_t bytes);
void *device_copy(CudaDevice *device, const void *from, size_t bytes);
GpuMatrix device_copy_matrix(CudaDevice *device, const Tensor *tensor);
/* Copies a vector of any weight type to the device, as floats. */
float *device_copy_vector(CudaDevice *device, const Tensor *tensor);
/* Allocates scratch memory for matmuls of up to `tokens` inputs of up to `columns` floats, which dequantise
 * up to `weights` weights at a time. */
GpuScratch device_scratch(CudaDevice *device, size_t tokens, size_t columns, size_t weights);
void device_close(CudaDevice *device);
