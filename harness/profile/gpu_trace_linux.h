/* tokpace's end of harness/cupti/protocol.h, for all the processes of one side. */
#pragma once

#include "harness/profile/gpu_timeline.h"

typedef struct GpuTrace GpuTrace;

/* What the processes have done since they were last asked. The caller releases the timeline. */
typedef struct {
    GpuTimeline timeline; /* finished; its names last as long as the trace */
    size_t lost;          /* records */
    size_t answered;      /* processes */
    bool worker_ended;    /* a process that had used a GPU has ended, and its last records with it */
} GpuRecords;

/* Listens for processes. NULL on failure. */
GpuTrace *gpu_trace_open(Error *err);
/* The value for TRACE_SOCKET_VARIABLE. */
const char *gpu_trace_address(const GpuTrace *trace);
/* Fills in a zeroed `records`. The processes must not be frozen. It fails with a clause if one of them cannot
 * be traced, or does not answer. */
bool gpu_trace_take(GpuTrace *trace, GpuRecords *records, Error *err);
void gpu_trace_close(GpuTrace *trace);
