/* An open CUDA device, driven through the dynamically loaded module (see gpu.h). A zeroed CudaDevice is
 * closed. */
#pragma once

#include "common/modelfile/model_file.h"
#include "common/util/hash.h"
#include "engine/cuda/gpu.h"

/* This environment variable gives the module's path, if the module is not beside the program. */
#define GPU_MODULE_VARIABLE "TOKPACE_CUDA_MODULE"
/* If this one is "off", no kernel is launched before the previous one has ended. */
#define GPU_OVERLAP_VARIABLE "TOKPACE_CUDA_OVERLAP"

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
/* Waits until all that is queued has run. */
void device_wait(const CudaDevice *device);
/* Uploads and waits, so that the caller may reuse `from`. */
void device_upload_now(const CudaDevice *device, void *to, const void *from, size_t bytes);
void *device_allocate(CudaDevice *device, size_t bytes);
void *device_copy(CudaDevice *device, const void *from, size_t bytes);
void *device_zeros(CudaDevice *device, size_t bytes);
/* Copies `count` tensors of one type and shape as one matrix: a layer's experts, or else a single tensor. */
GpuMatrix device_copy_matrix(CudaDevice *device, const Tensor *tensors, size_t count);
/* Copies a vector of any weight type to the device, as floats. */
float *device_copy_vector(CudaDevice *device, const Tensor *tensor);
/* Allocates the arrays of a GpuRouting for up to `tokens` tokens. Without experts it is zeroed. */
GpuRouting device_routing(CudaDevice *device, size_t n_experts, size_t n_used, size_t tokens);
/* The bytes of a matrix's `values` that the device reads in the time between two matmuls. */
GpuPrefetch device_prefetch(const CudaDevice *device, const GpuMatrix *matrix);
/* Cuts a batch into the fewest runs, and returns their count. `runs` has room for one for each token. */
uint32_t gpu_find_runs(const GpuTokenPosition *positions, uint32_t tokens, GpuRun *runs);
void device_close(CudaDevice *device);
