/* Checks a device's kernels on seeded inputs of awkward sizes, against sums in double precision on the CPU.
 * The reference reads the weights with the CPU back end's decoders. */
#pragma once

#include "engine/cpu/check.h"
#include "engine/cuda/device.h"

enum { DEVICE_CHECK_COUNT = 2 * WEIGHT_TYPE_COUNT + 9 };

/* Returns an error if the device fails or a kernel's result is wrong. The memory that the check uses stays
 * allocated until the device is closed. */
bool device_check_kernels(CudaDevice *device, CheckResult results[DEVICE_CHECK_COUNT], Error *err);
/* Runs device_check_kernels, unless this GPU has already passed with the same driver and module. It opens the
 * GPU a second time, so that the check's memory is freed afterwards. */
bool device_check_once(const CudaDevice *device, Error *err);
