#include <cupti_activity.h>
#include <cupti_version.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "stand_in.h"

/* The records are the newest that the headers have, which are not the ones that tokpace reads them as. */
#if CUPTI_API_VERSION >= 130000
typedef CUpti_ActivityKernel10 Kernel;
typedef CUpti_ActivityMemcpy6 Copy;
#else
typedef CUpti_ActivityKernel8 Kernel;
typedef CUpti_ActivityMemcpy5 Copy;
#endif

enum { DEVICES = 2, STREAMS = 2, RECORDS_IN_BUFFER = 50 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static CUpti_TimestampCallbackFunc timestamp;
static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static bool enabled[CUPTI_ACTIVITY_KIND_COUNT];
static uint8_t *buffer;
static size_t size, used;
static uint64_t ends[DEVICES][STREAMS], last_end;

static bool has_fault(const char *name) {
    const char *fault = getenv("STAND_IN_FAULT");
    return fault && strcmp(fault, name) == 0;
}

/* CUPTI's own clock is the wall clock. */
static uint64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return timestamp ? timestamp() : (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

CUresult cuInit(unsigned flags) {
    (void)flags;
    const char *path = getenv("CUDA_INJECTION64_PATH");
    void *library = path ? dlopen(path, RTLD_NOW) : NULL;
    int (*initialize)(void) = library ? (int (*)(void))dlsym(library, "InitializeInjection") : NULL;
    return !initialize || initialize() ? CUDA_SUCCESS : CUDA_ERROR_UNKNOWN;
}

static void hand_over(void) {
    if (buffer)
        complete(NULL, 0, buffer, size, used);
    buffer = NULL;
    used = 0;
}

static void add_record(const void *record, size_t length) {
    size_t most_records;
    pthread_mutex_lock(&lock);
    if (used >= RECORDS_IN_BUFFER * sizeof(Kernel))
        hand_over();
    if (!buffer)
        request(&buffer, &size, &most_records);
    memcpy(buffer + used, record, length);
    used += length;
    pthread_mutex_unlock(&lock);
}

void stand_in_launch(const char *symbol, unsigned device, unsigned stream, double ms) {
    uint64_t now = now_ns(), start = now > ends[device][stream] ? now : ends[device][stream];
    uint64_t end = ends[device][stream] = start + (uint64_t)(ms * 1e6);
    last_end = end > last_end ? end : last_end;
    if (has_fault("untimed"))
        start = end = 0;
    Kernel kernel = {.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                     .name = symbol,
                     .start = start,
                     .end = end,
                     .deviceId = device,
                     .streamId = stream,
                     .graphId = 1};
    Copy copy = {.kind = CUPTI_ACTIVITY_KIND_MEMCPY,
                 .copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_DTOH,
                 .start = start,
                 .end = end,
                 .deviceId = device,
                 .streamId = stream};
    /* Every kernel is a graph's, and tracing whole graphs hides their kernels. */
    if (symbol && enabled[kernel.kind] && !enabled[CUPTI_ACTIVITY_KIND_GRAPH_TRACE])
        add_record(&kernel, sizeof kernel);
    if (!symbol && enabled[copy.kind])
        add_record(&copy, sizeof copy);
}

void stand_in_synchronize(void) {
    while (now_ns() < last_end)
        for (volatile int i = 0; i < 1000; i++)
            continue;
}

CUptiResult cuptiGetVersion(uint32_t *version) {
    *version = has_fault("future") ? 140000 : CUPTI_API_VERSION;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **str) {
    *str = result == CUPTI_ERROR_NOT_INITIALIZED ? "CUPTI_ERROR_NOT_INITIALIZED" : NULL;
    return *str ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback, void *userdata) {
    (void)callback, (void)userdata;
    *subscriber = NULL;
    if (has_fault("in-use"))
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    return has_fault("old-driver") ? CUPTI_ERROR_NOT_INITIALIZED : CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc funcTimestamp) {
    bool is_too_late = enabled[CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL];
    timestamp = is_too_late || has_fault("wall-clock") ? NULL : funcTimestamp;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc funcBufferRequested,
                                           CUpti_BuffersCallbackCompleteFunc funcBufferCompleted) {
    request = funcBufferRequested;
    complete = funcBufferCompleted;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
    enabled[kind] = true;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flag) {
    (void)flag;
    pthread_mutex_lock(&lock);
    hand_over();
    pthread_mutex_unlock(&lock);
    return complete ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_OPERATION;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
CUptiResult cuptiActivityGetNextRecord(uint8_t *bytes, size_t length, CUpti_Activity **record) {
    uint8_t *next = bytes;
    if (*record)
        next = (uint8_t *)*record +
               ((*record)->kind == CUPTI_ACTIVITY_KIND_MEMCPY ? sizeof(Copy) : sizeof(Kernel));
    *record = (CUpti_Activity *)next;
    return next < bytes + length ? CUPTI_SUCCESS : CUPTI_ERROR_MAX_LIMIT_REACHED;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t streamId, size_t *dropped) {
    (void)context, (void)streamId;
    *dropped = has_fault("drops") ? 1000 : 0;
    return CUPTI_SUCCESS;
}
