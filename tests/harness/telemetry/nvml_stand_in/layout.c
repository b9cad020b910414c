/* Holds our copy of NVML's interface to NVIDIA's header. */
#include <nvml.h>
#include <stddef.h>

#include "harness/telemetry/nvml_api.h"
#include "results/record/telemetry.h"

#define SAME(ours, theirs) _Static_assert((long long)(ours) == (long long)(theirs), #ours)
#define SAME_FIELD(our_type, ours, their_type, theirs)                                                       \
    SAME(sizeof(our_type), sizeof(their_type));                                                              \
    SAME(offsetof(our_type, ours), offsetof(their_type, theirs));                                            \
    SAME(sizeof((our_type){0}.ours), sizeof((their_type){0}.theirs))

SAME_FIELD(NvUtilisation, gpu, nvmlUtilization_t, gpu);
SAME_FIELD(NvMemory, total, nvmlMemory_t, total);
SAME_FIELD(NvMemory, free, nvmlMemory_t, free);
SAME_FIELD(NvMemory, used, nvmlMemory_t, used);
SAME_FIELD(NvMemoryV2, used, nvmlMemory_v2_t, used);
SAME(NV_MEMORY_V2, nvmlMemory_v2);
SAME_FIELD(NvProcess, pid, nvmlProcessInfo_t, pid);
SAME_FIELD(NvProcess, bytes, nvmlProcessInfo_t, usedGpuMemory);
SAME_FIELD(NvProcess, bytes, nvmlProcessInfo_v2_t, usedGpuMemory);
SAME_FIELD(NvSample, at_us, nvmlSample_t, timeStamp);
SAME_FIELD(NvSample, value.whole, nvmlSample_t, sampleValue.uiVal);
SAME_FIELD(NvProcessSample, pid, nvmlProcessUtilizationSample_t, pid);
SAME_FIELD(NvProcessSample, at_us, nvmlProcessUtilizationSample_t, timeStamp);
SAME_FIELD(NvProcessSample, sm, nvmlProcessUtilizationSample_t, smUtil);

SAME(NV_SUCCESS, NVML_SUCCESS);
SAME(NV_NOT_SUPPORTED, NVML_ERROR_NOT_SUPPORTED);
SAME(NV_NO_PERMISSION, NVML_ERROR_NO_PERMISSION);
SAME(NV_NOT_FOUND, NVML_ERROR_NOT_FOUND);
SAME(NV_DRIVER_NOT_LOADED, NVML_ERROR_DRIVER_NOT_LOADED);
SAME(NV_FUNCTION_NOT_FOUND, NVML_ERROR_FUNCTION_NOT_FOUND);
SAME(NV_GPU_IS_LOST, NVML_ERROR_GPU_IS_LOST);
SAME(NV_VERSION_MISMATCH, NVML_ERROR_LIB_RM_VERSION_MISMATCH);
SAME(NV_UTILISATION_SAMPLES, NVML_GPU_UTILIZATION_SAMPLES);
SAME(NV_CLOCK_SM, NVML_CLOCK_SM);
SAME(NV_CLOCK_MEMORY, NVML_CLOCK_MEM);
SAME(NV_TEMPERATURE_GPU, NVML_TEMPERATURE_GPU);
SAME(NV_TEXT_BYTES, NVML_DEVICE_NAME_V2_BUFFER_SIZE);
SAME(NV_TEXT_BYTES, NVML_DEVICE_UUID_V2_BUFFER_SIZE);
SAME(sizeof(NvHandle), sizeof(nvmlDevice_t));
SAME(THROTTLE_BITS, nvmlClocksEventReasonSwPowerCap | nvmlClocksThrottleReasonHwSlowdown |
                        nvmlClocksEventReasonSwThermalSlowdown | nvmlClocksThrottleReasonHwThermalSlowdown |
                        nvmlClocksThrottleReasonHwPowerBrakeSlowdown);
