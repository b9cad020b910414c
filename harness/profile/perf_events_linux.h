/* Samples the CPU with perf_event_open, as an ordinary user may: on a timer, and outside the kernel.
 *
 * The events are opened on the calling thread, switched off. Every program that the thread starts afterwards
 * inherits them switched on, and so do that program's threads and children. A thread of our own empties the
 * kernel's buffers. Times are on the monotonic clock. */
#pragma once

#include "common/util/error.h"

#include <stdint.h>
#include <sys/types.h>

enum { MOST_REGISTERS = 33 };

/* A thread that was caught running. */
typedef struct {
    int64_t at_ns;
    pid_t process;
    uint64_t registers[MOST_REGISTERS]; /* by their DWARF numbers */
    size_t register_count;
    uint64_t pc, sp;
    uint8_t *stack; /* a copy of its memory from `sp` upwards */
    size_t stack_size;
} CpuSample;

typedef enum { THREAD_RUNNING, THREAD_PREEMPTED, THREAD_ASLEEP } ThreadState;

/* A thread entered a state. One that has ended is asleep. */
typedef struct {
    int64_t at_ns;
    pid_t process, thread;
    ThreadState state;
    bool is_switch; /* false if the thread was only found in that state, by a sample */
} ThreadEvent;

typedef struct {
    CpuSample *samples;
    size_t sample_count;
    /* The time that each sample stands for. To bound memory, a long recording keeps only every second sample,
     * then every fourth, and so on. */
    int64_t sample_ns;
    ThreadEvent *events; /* in no order */
    size_t event_count;
    size_t received, lost; /* records */
} Recording;

typedef struct PerfEvents PerfEvents;

/* NULL on failure, with a message that says how to allow profiling. */
PerfEvents *perf_events_open(Error *err);
/* Begins a recording. Whatever happened before is dropped. */
void perf_events_record(PerfEvents *events);
/* Ends the recording and hands it over. */
Recording perf_events_take(PerfEvents *events);
void recording_release(Recording *recording);
void perf_events_close(PerfEvents *events);
