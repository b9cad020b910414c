/* The CUDA back end. It runs the first `cpu_layers` layers on the CPU, and the other layers and the output
 * matrix on the first visible device. If that is not possible it fails; it never falls back to the CPU. */
#pragma once

#include "engine/backend/backend.h"

extern const BackendKind CUDA_BACKEND;
