#include "harness/telemetry/nvml_api.h"

#include <dlfcn.h>
#include <string.h>

#include "common/util/alloc.h"
#include "harness/telemetry/source.h"

const char *nvml_reason(int status) {
    switch (status) {
    case NV_NOT_SUPPORTED:
        return "this GPU does not support that reading";
    case NV_NO_PERMISSION:
        return "NVML needs more privilege for it";
    case NV_DRIVER_NOT_LOADED:
        return "the NVIDIA driver is not loaded";
    case NV_FUNCTION_NOT_FOUND:
        return "this NVIDIA driver is too old for it";
    case NV_GPU_IS_LOST:
        return "the GPU was lost";
    case NV_VERSION_MISMATCH:
        return "NVML and the NVIDIA driver are of different versions; a restart usually mends that";
    default:
        return "NVML failed";
    }
}

/* The library is never unloaded, since it keeps threads running. The suffixes of the names matter: a name
 * without its suffix is often an older function that takes different structs. */
const char *nvml_load(NvApi *api) {
    static const struct {
        size_t offset;
        const char *name, *older;
    } FUNCTIONS[] = {
        {offsetof(NvApi, init), "nvmlInit_v2", NULL},
        {offsetof(NvApi, shutdown), "nvmlShutdown", NULL},
        {offsetof(NvApi, driver), "nvmlSystemGetDriverVersion", NULL},
        {offsetof(NvApi, count), "nvmlDeviceGetCount_v2", NULL},
        {offsetof(NvApi, handle), "nvmlDeviceGetHandleByIndex_v2", NULL},
        {offsetof(NvApi, name), "nvmlDeviceGetName", NULL},
        {offsetof(NvApi, uuid), "nvmlDeviceGetUUID", NULL},
        {offsetof(NvApi, utilisation), "nvmlDeviceGetUtilizationRates", NULL},
        {offsetof(NvApi, samples), "nvmlDeviceGetSamples", NULL},
        {offsetof(NvApi, memory), "nvmlDeviceGetMemoryInfo", NULL},
        {offsetof(NvApi, memory_v2), "nvmlDeviceGetMemoryInfo_v2", NULL},
        {offsetof(NvApi, energy), "nvmlDeviceGetTotalEnergyConsumption", NULL},
        {offsetof(NvApi, power), "nvmlDeviceGetPowerUsage", NULL},
        {offsetof(NvApi, clock), "nvmlDeviceGetClockInfo", NULL},
        {offsetof(NvApi, top_clock), "nvmlDeviceGetMaxClockInfo", NULL},
        {offsetof(NvApi, bus_width), "nvmlDeviceGetMemoryBusWidth", NULL},
        {offsetof(NvApi, temperature), "nvmlDeviceGetTemperature", NULL},
        {offsetof(NvApi, reasons), "nvmlDeviceGetCurrentClocksEventReasons",
         "nvmlDeviceGetCurrentClocksThrottleReasons"},
        {offsetof(NvApi, processes), "nvmlDeviceGetComputeRunningProcesses_v3",
         "nvmlDeviceGetComputeRunningProcesses_v2"},
        {offsetof(NvApi, process_samples), "nvmlDeviceGetProcessUtilization", NULL},
    };
    *api = (NvApi){0};
    void *library = dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL);
    /* WSL 2 keeps the library here, and not every distribution puts that folder on the loader's path. */
    if (!library)
        library = dlopen("/usr/lib/wsl/lib/libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        return NVML_NO_GPU;
    for (size_t i = 0; i < COUNT_OF(FUNCTIONS); i++) {
        void *function = dlsym(library, FUNCTIONS[i].name);
        if (!function && FUNCTIONS[i].older)
            function = dlsym(library, FUNCTIONS[i].older);
        memcpy((char *)api + FUNCTIONS[i].offset, &function, sizeof function);
    }
    /* Early 535 drivers have a longer NvProcess. They are recognised by which other functions they have. */
    bool early_535 = dlsym(library, "nvmlDeviceGetConfComputeMemSizeInfo") &&
                     !dlsym(library, "nvmlDeviceGetRunningProcessDetailList");
    api->process_bytes = sizeof(NvProcess) + (early_535 ? 8 : 0);
    int status = api->init ? api->init() : NV_FUNCTION_NOT_FOUND;
    return status == NV_SUCCESS ? NULL : nvml_reason(status);
}
