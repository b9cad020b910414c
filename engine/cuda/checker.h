/* What the files of the device's check share. */
#pragma once

#include "engine/cuda/check.h"

#define CHECK_EPSILON 1e-5F

typedef struct {
    CudaDevice *device;
    Rng rng;
    CheckResult *result; /* the one that is being filled */
    void **owned;        /* host memory that is freed when the case ends */
    size_t owned_count;
} GpuChecker;

/* Values on the host, and their copy on the device. */
typedef struct {
    float *host;
    void *device;
} CheckInput;

/* A sum, and the root of the sum of its squared terms. Errors are measured against the latter. */
typedef struct {
    double value, size;
} ReferenceSum;

/* The host memory that these return lasts until checker_end_case. Random values are between -1 and 1, and are
 * exact in F16. */
void *checker_allocate(GpuChecker *checker, size_t count, size_t size);
float *checker_random(GpuChecker *checker, size_t count);
CheckInput checker_floats(GpuChecker *checker, size_t count);
CheckInput checker_halves(GpuChecker *checker, size_t count);
uint16_t *checker_copy_halves(GpuChecker *checker, const float *values, size_t count);
void *checker_download(GpuChecker *checker, const void *from, size_t bytes);
float *checker_download_halves(GpuChecker *checker, const uint16_t *from, size_t count);
/* Makes a matrix of random weights for each of `count` experts, and sets `*weights` to their values. */
GpuMatrix checker_matrix(GpuChecker *checker, Tensor shape, size_t count, const float **weights);
/* Routes `tokens` tokens on the device, from random logits, which it puts in `*logits`. */
GpuRouting checker_route(GpuChecker *checker, GpuRoute route, const float **logits);
/* The expert whose logit has exactly `rank` better ones. */
size_t reference_expert(const float *logits, size_t n_experts, size_t rank);

void checker_compare(GpuChecker *checker, double got, ReferenceSum expected);
void checker_require(GpuChecker *checker, bool holds);
void checker_end_case(GpuChecker *checker);

/* Each of these runs the cases of one result. */
void check_decode_matmul(GpuChecker *checker, WeightType type);
void check_prompt_matmul(GpuChecker *checker, WeightType type);
void check_gates(GpuChecker *checker);
void check_heads(GpuChecker *checker);
void check_experts(GpuChecker *checker);
void check_attention(GpuChecker *checker);
void check_split_attention(GpuChecker *checker);
void check_residual(GpuChecker *checker);
void check_routing(GpuChecker *checker);
void check_batching(GpuChecker *checker);
void check_graph(GpuChecker *checker);
