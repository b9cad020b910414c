/* Checks a device's kernels on seeded inputs of awkward sizes, against sums in double precision on the CPU.
 * Weights are read by the CPU path's own decoders. */
#pragma once

#include "engine/cpu/check.h"
#include "engine/cuda/device.h"

enum { DEVICE_CHECK_COUNT = 2 * WEIGHT_TYPE_COUNT + 2 };

/* An error if the device fails or a kernel differs. Its memory stays allocated until the device is closed. */
bool device_check_kernels(Device *device, CheckResult results[DEVICE_CHECK_COUNT], Error *err);
/* The same on a device of its own, unless this one has passed before with this driver and module. */
bool device_check_once(const Device *device, Error *err);
