/* Stands in for the cuBLAS header, with only the calls that the CUDA module makes. */
#pragma once

#include <cuda_runtime.h>

enum cublasStatus_t { CUBLAS_STATUS_SUCCESS, CUBLAS_STATUS_INVALID_VALUE };
enum cublasOperation_t { CUBLAS_OP_N, CUBLAS_OP_T };
enum cublasComputeType_t { CUBLAS_COMPUTE_32F };
enum cublasGemmAlgo_t { CUBLAS_GEMM_DEFAULT };
using cublasHandle_t = cudaStream_t *;

const char *cublasGetStatusString(cublasStatus_t status);
cublasStatus_t cublasCreate(cublasHandle_t *handle);
cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream);
cublasStatus_t cublasGetVersion(cublasHandle_t handle, int *version);
cublasStatus_t cublasDestroy(cublasHandle_t handle);
/* C = alpha op(A) op(B) + beta C, all stored by columns. */
cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t a_op, cublasOperation_t b_op, int m,
                            int n, int k, const void *alpha, const void *a, cudaDataType a_type, int a_step,
                            const void *b, cudaDataType b_type, int b_step, const void *beta, void *c,
                            cudaDataType c_type, int c_step, cublasComputeType_t sums,
                            cublasGemmAlgo_t algorithm);
