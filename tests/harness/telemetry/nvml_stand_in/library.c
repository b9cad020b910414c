/* A stand-in for libnvidia-ml.so.1, built against NVIDIA's own header. Its GPUs follow a log of work, in
 * which a test's driver writes "PID GPU PERCENT" as it begins a phase, after the wall-clock microseconds.
 *
 *   NVML_LOG    that file
 *   NVML_PLAY   words: two, unlike, denied, foreign, throttled, unsupported, unsampled, lost, mismatch,
 * crowded, slow
 *   NVML_FREE_MIB  the free memory of each GPU
 *
 * With OLD_DRIVER it lacks the symbols of later drivers. */
#include <nvml.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { PERIOD_US = 100000, IDLE_WATTS = 50, WATTS_PER_PCT = 2, MOST_STEPS = 20000 };
#define FOREIGN_OFFSET 10000000U

static struct BisectStep {
    unsigned long long at_us;
    unsigned pid, gpu, pct;
} steps[MOST_STEPS];
static size_t step_count;
static long log_offset;
static unsigned long long began_us;

static int plays(const char *word) {
    const char *words = getenv("NVML_PLAY");
    return words && strstr(words, word);
}

static unsigned long long now_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000000ULL + now.tv_nsec / 1000;
}

static unsigned index_of(nvmlDevice_t device) {
    return (unsigned)((char *)device - (char *)steps);
}

static void read_log(void) {
    FILE *log = getenv("NVML_LOG") ? fopen(getenv("NVML_LOG"), "r") : NULL;
    char line[100];
    if (!log)
        return;
    fseek(log, log_offset, SEEK_SET);
    while (step_count < MOST_STEPS && fgets(line, sizeof line, log) && strchr(line, '\n')) {
        char *at = line;
        struct BisectStep *step = &steps[step_count++];
        step->at_us = strtoull(at, &at, 10);
        step->pid = strtoul(at, &at, 10) + (plays("foreign") ? FOREIGN_OFFSET : 0);
        step->gpu = strtoul(at, &at, 10);
        step->pct = strtoul(at, &at, 10);
        log_offset = ftell(log);
    }
    fclose(log);
}

/* Of the logged work. `*pid` is the last process that did any. */
static double mean_pct(nvmlDevice_t device, unsigned long long from_us, unsigned long long to_us,
                       unsigned *pid) {
    double sum = 0;
    for (size_t i = 0; i < step_count; i++) {
        unsigned long long start = steps[i].at_us > from_us ? steps[i].at_us : from_us;
        unsigned long long end =
            i + 1 < step_count && steps[i + 1].at_us < to_us ? steps[i + 1].at_us : to_us;
        if (end > start && steps[i].gpu == index_of(device) && steps[i].pct) {
            sum += (double)(end - start) * steps[i].pct;
            *pid = steps[i].pid;
        }
    }
    return sum / (double)(to_us - from_us);
}

static unsigned device_pct(nvmlDevice_t device, unsigned long long to_us) {
    unsigned pid = 0;
    return (unsigned)(mean_pct(device, to_us - PERIOD_US, to_us, &pid) + 0.5) + (plays("crowded") ? 20 : 0);
}

static nvmlReturn_t status(void) {
    read_log();
    for (clock_t until = clock() + (plays("slow") ? CLOCKS_PER_SEC / 5000 : 0);
         plays("slow") && clock() < until;)
        continue;
    return plays("lost") && step_count ? NVML_ERROR_GPU_IS_LOST
           : plays("unsupported")      ? NVML_ERROR_NOT_SUPPORTED
                                       : NVML_SUCCESS;
}

nvmlReturn_t nvmlInit_v2(void) {
    began_us = now_us() - 1;
    return plays("mismatch") ? NVML_ERROR_LIB_RM_VERSION_MISMATCH : NVML_SUCCESS;
}

nvmlReturn_t nvmlShutdown(void) {
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *deviceCount) {
    *deviceCount = plays("two") ? 2 : 1;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device) {
    *device = (nvmlDevice_t)((char *)steps + index);
    return plays("denied") && !index ? NVML_ERROR_NO_PERMISSION : NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned length) {
    snprintf(name, length, "Stand-in %s", plays("unlike") && index_of(device) ? "B" : "A");
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned length) {
    snprintf(version, length, "580.1");
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned length) {
    snprintf(uuid, length, "GPU-%u234-5678", index_of(device));
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *utilization) {
    nvmlReturn_t result = status();
    *utilization = (nvmlUtilization_t){device_pct(device, now_us() / PERIOD_US * PERIOD_US), 0};
    return result;
}

nvmlReturn_t nvmlDeviceGetSamples(nvmlDevice_t device, nvmlSamplingType_t type,
                                  unsigned long long lastSeenTimeStamp, nvmlValueType_t *sampleValType,
                                  unsigned *sampleCount, nvmlSample_t *samples) {
    nvmlReturn_t result =
        type != NVML_GPU_UTILIZATION_SAMPLES || plays("unsampled") ? NVML_ERROR_NOT_SUPPORTED : status();
    unsigned room = *sampleCount < 100 ? *sampleCount : 100, count = 0;
    for (unsigned long long at_us = now_us() / PERIOD_US * PERIOD_US;
         !result && at_us > lastSeenTimeStamp && count < room; at_us -= PERIOD_US)
        samples[count++] = (nvmlSample_t){at_us, {.uiVal = device_pct(device, at_us)}};
    *sampleValType = NVML_VALUE_TYPE_UNSIGNED_INT;
    *sampleCount = count;
    return result || count ? result : NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory) {
    const char *free_mib = getenv("NVML_FREE_MIB");
    unsigned long long total = 24000000000, used = free_mib ? total - (strtoull(free_mib, NULL, 10) << 20)
                                                            : 5000000000 + 1000000000ULL * index_of(device);
    *memory = (nvmlMemory_t){total, total - used, used};
    return status();
}

/* Without "reserved", it answers as a driver that lacks the call. */
nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory) {
    if (!plays("reserved") || memory->version != nvmlMemory_v2)
        return NVML_ERROR_FUNCTION_NOT_FOUND;
    nvmlMemory_t whole;
    nvmlReturn_t result = nvmlDeviceGetMemoryInfo(device, &whole);
    unsigned long long reserved = 400000000;
    *memory = (nvmlMemory_v2_t){memory->version, whole.total, reserved, whole.free, whole.used - reserved};
    return result;
}

/* With the bus below, an RTX 3090's 936 GB/s. */
nvmlReturn_t nvmlDeviceGetMaxClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned *clock) {
    (void)device;
    *clock = type == NVML_CLOCK_MEM ? 9751 : 2100;
    return status();
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned *power) {
    nvmlReturn_t result = status();
    unsigned pid = 0;
    *power = (unsigned)(1000 *
                        (IDLE_WATTS + WATTS_PER_PCT * mean_pct(device, now_us() - 1000000, now_us(), &pid)));
    return result;
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned *clock) {
    *clock = index_of(device) + (type == NVML_CLOCK_SM ? 1800 : type == NVML_CLOCK_MEM ? 9000 : 1);
    return status();
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t sensorType,
                                      unsigned *temp) {
    *temp = 60 + index_of(device);
    return sensorType == NVML_TEMPERATURE_GPU ? status() : NVML_ERROR_INVALID_ARGUMENT;
}

#ifdef OLD_DRIVER
#define GET_REASONS nvmlDeviceGetCurrentClocksThrottleReasons
#else
#define GET_REASONS nvmlDeviceGetCurrentClocksEventReasons
#endif

nvmlReturn_t GET_REASONS(nvmlDevice_t device, unsigned long long *clocksEventReasons) {
    (void)device;
    *clocksEventReasons =
        nvmlClocksEventReasonGpuIdle |
        (plays("throttled") ? nvmlClocksEventReasonSwPowerCap | nvmlClocksEventReasonSwThermalSlowdown : 0);
    return status();
}

#ifndef OLD_DRIVER
nvmlReturn_t nvmlDeviceGetMemoryBusWidth(nvmlDevice_t device, unsigned *busWidth) {
    (void)device;
    *busWidth = 384;
    return status();
}

nvmlReturn_t nvmlDeviceGetTotalEnergyConsumption(nvmlDevice_t device, unsigned long long *energy) {
    nvmlReturn_t result = status();
    unsigned long long at_us = now_us();
    unsigned pid = 0;
    *energy = 7000000 +
              (unsigned long long)((IDLE_WATTS + WATTS_PER_PCT * mean_pct(device, began_us, at_us, &pid)) *
                                   (double)(at_us - began_us) / 1000);
    return result;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned *infoCount,
                                                     nvmlProcessInfo_t *infos) {
    nvmlReturn_t result = status();
    unsigned pid = 0;
    mean_pct(device, began_us, now_us(), &pid);
    if (*infoCount < 2)
        return NVML_ERROR_INSUFFICIENT_SIZE;
    infos[0] = (nvmlProcessInfo_t){.pid = FOREIGN_OFFSET, .usedGpuMemory = 3000000000};
    infos[1] = (nvmlProcessInfo_t){.pid = pid, .usedGpuMemory = 2000000000};
    *infoCount = 1 + (pid != 0);
    return result;
}

nvmlReturn_t nvmlDeviceGetProcessUtilization(nvmlDevice_t device, nvmlProcessUtilizationSample_t *utilization,
                                             unsigned *processSamplesCount,
                                             unsigned long long lastSeenTimeStamp) {
    nvmlReturn_t result = status();
    unsigned long long at_us = now_us() / PERIOD_US * PERIOD_US;
    unsigned pid = 0, pct = (unsigned)(mean_pct(device, at_us - PERIOD_US, at_us, &pid) + 0.5);
    if (result || !pid || at_us <= lastSeenTimeStamp)
        return result ? result : NVML_ERROR_NOT_FOUND;
    *utilization = (nvmlProcessUtilizationSample_t){.pid = pid, .timeStamp = at_us, .smUtil = pct};
    *processSamplesCount = 1;
    return NVML_SUCCESS;
}
#endif
