/* Compiles the CUDA module's own source files as C++. */
#include "cuda_module.cu" /* NOLINT(bugprone-suspicious-include) */
