/* The part of NVIDIA's management library that we call. It is loaded at run time, so no toolkit is needed to
 * build. A test holds these types and numbers to the toolkit's header. */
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

/* Early 535 drivers made these 8 bytes longer, under the same name. */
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

/* Any may be NULL in an older library. */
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

/* Returns why it cannot be used, or NULL once it is initialised. */
const char *nvml_load(NvApi *api);
/* Why a call gave no reading. */
const char *nvml_reason(int status);

#define NV_CALL(function, ...) ((function) ? (function)(__VA_ARGS__) : NV_FUNCTION_NOT_FOUND)
