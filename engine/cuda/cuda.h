/* The CUDA back end. It keeps the configuration's first `cpu_layers` on the CPU, and the rest and the output
 * matrix on the first visible device. Whatever stands in the way of that is an error, and never a fallback.
 */
#pragma once

#include "engine/backend/backend.h"

extern const BackendKind CUDA_BACKEND;
