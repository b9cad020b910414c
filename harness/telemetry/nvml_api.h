/* The part of NVIDIA's management library (NVML) that tokpace calls. The library is loaded at run time, so
 * building needs no CUDA toolkit. A test checks these types and numbers against the toolkit's header. */
#pragma once

#include <stdint.h>

enum {
    NV_SUCCESS = 0,
    NV_NOT_SUPPORTED = 3,
    NV_NO_PERMISSION = 4,
    NV_NOT_FOUND = 6,

    NV_DRIVER_NOT_LOADED = 9,
    NV_FUNCTION_NOT_FOUND = 13,
    NV_GPU_IS_LOST = 15,
    NV_VERSION_MISMATCH = 18,
};

enum {
    NV_UTILISATION_SAMPLES = 1,
    NV_CLOCK_SM = 1,
    NV_CLOCK_MEMORY = 2,
    NV_TEMPERATURE_GPU = 0,
    NV_TEXT_BYTES = 96
};

typedef struct NvDevice *NvHandle;

typedef struct {
    unsigned gpu, memory;
} NvUtilisation;

typedef struct {
    unsigned long long total, free, used;
} NvMemory;

/* Here `used` leaves out what the driver reserves for itself. Drivers have had it since 510. */
typedef struct {
    unsigned version;
    unsigned long long total, reserved, free, used;
} NvMemoryV2;
#define NV_MEMORY_V2 ((unsigned)sizeof(NvMemoryV2) | 2U << 24)

/* Early 535 drivers made this struct 8 bytes longer, without renaming the function that fills it. */
typedef struct {
    unsigned pid;
    unsigned long long bytes; /* all ones if unknown */
    unsigned gpu_instance, compute_instance;
} NvProcess;

typedef struct {
    unsigned long long at_us;
    union {
        unsigned whole;
        double widest;
    } value;
} NvSample;

typedef struct {
    unsigned pid;
    unsigned long long at_us;
    unsigned sm, memory, encoder, decoder;
} NvProcessSample;

/* Any of the functions may be NULL in an older library, so call them through NV_CALL. */
typedef struct {
    int (*init)(void);
    int (*shutdown)(void);
    int (*driver)(char *text, unsigned room);
    int (*count)(unsigned *count);
    int (*handle)(unsigned index, NvHandle *handle);
    int (*name)(NvHandle handle, char *text, unsigned room);
    int (*uuid)(NvHandle handle, char *text, unsigned room);
    int (*utilisation)(NvHandle handle, NvUtilisation *utilisation);
    int (*samples)(NvHandle handle, int kind, unsigned long long after_us, int *type, unsigned *count,
                   NvSample *samples);
    int (*memory)(NvHandle handle, NvMemory *memory);
    int (*memory_v2)(NvHandle handle, NvMemoryV2 *memory);
    int (*energy)(NvHandle handle, unsigned long long *millijoules);
    int (*power)(NvHandle handle, unsigned *milliwatts);
    int (*clock)(NvHandle handle, int kind, unsigned *megahertz);
    int (*top_clock)(NvHandle handle, int kind, unsigned *megahertz);
    int (*bus_width)(NvHandle handle, unsigned *bits);
    int (*temperature)(NvHandle handle, int kind, unsigned *celsius);
    int (*reasons)(NvHandle handle, unsigned long long *bits);
    int (*processes)(NvHandle handle, unsigned *count, NvProcess *processes);
    int (*process_samples)(NvHandle handle, NvProcessSample *samples, unsigned *count,
                           unsigned long long after_us);
    unsigned process_bytes; /* from one entry of `processes` to the next */
} NvApi;

/* Loads and initialises the library. Returns NULL on success, or else the reason why it cannot be used. */
const char *nvml_load(NvApi *api);
/* Explains a status other than NV_SUCCESS to the user. */
const char *nvml_reason(int status);

#define NV_CALL(function, ...) ((function) ? (function)(__VA_ARGS__) : NV_FUNCTION_NOT_FOUND)
