/* Compiles the CUDA module's own source files as C++. */
/* NOLINTBEGIN(bugprone-suspicious-include) */
#include "engine/cuda/module.cu"
#include "engine/cuda/attention.cu"
#include "engine/cuda/matmul.cu"
/* NOLINTEND(bugprone-suspicious-include) */
