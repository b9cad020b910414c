#include "harness/profile/perf_events_linux.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/os/clock.h"
#include "common/os/file.h"
#include "common/util/alloc.h"

enum {
    MOST_STACK_BYTES = 32 << 10,
    FEWEST_SAMPLES_IN_RING = 32, /* a small ring gets less of each stack */
    MOST_SAMPLES = 2048,         /* in a recording */
    LARGEST_RING = 4 << 20,
    SMALLEST_RING = 64 << 10,
    /* The period is no round number, so that it cannot keep step with a timer of the engine's. It is longer
     * on a machine with many CPUs, which all send samples. */
    SHORTEST_PERIOD_NS = 487000,
    CPUS_AT_SHORTEST_PERIOD = 8,
    MOST_PERIODS = 8,
    POLL_MS = 20,
};

/* The registers that a sample holds, in the kernel's order, with their DWARF numbers. */
#if defined(__x86_64__)
#define REGISTER_MASK UINT64_C(0xff01ff)
static const uint8_t DWARF_NUMBERS[] = {0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15};
enum { DWARF_SP = 7, DWARF_PC = 16, DWARF_REGISTERS = 17 };
#else /* aarch64 */
#define REGISTER_MASK ((UINT64_C(1) << 33) - 1)
static const uint8_t DWARF_NUMBERS[] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16,
                                        17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32};
enum { DWARF_SP = 31, DWARF_PC = 32, DWARF_REGISTERS = 32 };
#endif

/* What the kernel puts first in a sample, and last in any other record. */
typedef struct {
    uint32_t process, thread;
    uint64_t at_ns;
} RecordId;

typedef struct {
    RecordId id;
    uint64_t abi, registers[COUNT_OF(DWARF_NUMBERS)], stack_size;
    /* The stack follows, and then the number of its bytes that are real. */
} SampleRecord;

struct PerfEvents {
    struct pollfd *fds; /* one for each CPU, since an inherited event can have a buffer only then */
    void **rings;
    int anchor_fd;
    size_t count, ring_bytes, page_bytes;
    int64_t period_ns;
    pthread_t reader;
    bool has_reader;
    pthread_mutex_t lock; /* guards the rest, and the reading of the rings */
    bool is_closing, is_recording;
    Recording recording;
    size_t samples_seen;
    uint64_t record[(UINT16_MAX + 1) / sizeof(uint64_t)];
};

static void add_event(Recording *recording, RecordId id, ThreadState state, bool is_switch) {
    *PUSH(recording->events, recording->event_count) =
        (ThreadEvent){(int64_t)id.at_ns, (pid_t)id.process, (pid_t)id.thread, state, is_switch};
}

static void thin_out(Recording *recording) {
    for (size_t i = 0; i < recording->sample_count; i++)
        if (i % 2)
            free(recording->samples[i].stack);
        else
            recording->samples[i / 2] = recording->samples[i];
    recording->sample_count /= 2;
    recording->sample_ns *= 2;
}

static void add_sample(PerfEvents *events, const uint8_t *body, size_t size) {
    Recording *recording = &events->recording;
    SampleRecord record;
    if (size < sizeof record)
        return;
    memcpy(&record, body, sizeof record);
    if (record.abi != PERF_SAMPLE_REGS_ABI_64 ||
        events->samples_seen++ % (size_t)(recording->sample_ns / events->period_ns))
        return;
    uint64_t real_size = 0;
    if (record.stack_size && sizeof record + record.stack_size + sizeof real_size <= size)
        memcpy(&real_size, body + sizeof record + record.stack_size, sizeof real_size);
    CpuSample *sample = &recording->samples[recording->sample_count++];
    *sample = (CpuSample){.at_ns = (int64_t)record.id.at_ns,
                          .process = (pid_t)record.id.process,
                          .register_count = DWARF_REGISTERS,
                          .stack_size = MIN(real_size, record.stack_size)};
    for (size_t i = 0; i < COUNT_OF(DWARF_NUMBERS); i++)
        sample->registers[DWARF_NUMBERS[i]] = record.registers[i];
    sample->pc = sample->registers[DWARF_PC];
    sample->sp = sample->registers[DWARF_SP];
    sample->stack = memcpy(xrealloc(NULL, sample->stack_size + 1), body + sizeof record, sample->stack_size);
    add_event(recording, record.id, THREAD_RUNNING, false);
    if (recording->sample_count == MOST_SAMPLES)
        thin_out(recording);
}

static void handle_record(PerfEvents *events, struct perf_event_header header) {
    const uint8_t *body = (const uint8_t *)events->record + sizeof header;
    size_t size = header.size - sizeof header;
    Recording *recording = &events->recording;
    RecordId id;
    if (size < sizeof id)
        return;
    memcpy(&id, body + size - sizeof id, sizeof id);
    recording->received++;
    if (header.type == PERF_RECORD_SAMPLE) {
        add_sample(events, body, size);
    } else if (header.type == PERF_RECORD_LOST) {
        recording->lost += events->record[2];
    } else if (header.type == PERF_RECORD_EXIT) {
        add_event(recording, id, THREAD_ASLEEP, true);
    } else if (header.type == PERF_RECORD_SWITCH) {
        ThreadState out =
            header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? THREAD_PREEMPTED : THREAD_ASLEEP;
        add_event(recording, id, header.misc & PERF_RECORD_MISC_SWITCH_OUT ? out : THREAD_RUNNING, true);
    }
}

/* Hold the lock. */
static void empty_rings(PerfEvents *events) {
    for (size_t i = 0; i < events->count; i++) {
        struct perf_event_mmap_page *control = events->rings[i];
        const uint8_t *data = (const uint8_t *)control + events->page_bytes;
        uint64_t head = __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE);
        for (uint64_t tail = control->data_tail; events->is_recording && tail < head;) {
            size_t at = tail % events->ring_bytes;
            struct perf_event_header header;
            memcpy(&header, data + at, sizeof header);
            if (header.size < sizeof header)
                break;
            size_t before_end = MIN(header.size, events->ring_bytes - at);
            memcpy(events->record, data + at, before_end);
            memcpy((uint8_t *)events->record + before_end, data, header.size - before_end);
            handle_record(events, header);
            tail += header.size;
        }
        __atomic_store_n(&control->data_tail, head, __ATOMIC_RELEASE);
    }
}

static void *read_rings(void *context) {
    PerfEvents *events = context;
    for (bool is_closing = false; !is_closing;) {
        poll(events->fds, events->count, POLL_MS);
        pthread_mutex_lock(&events->lock);
        empty_rings(events);
        is_closing = events->is_closing;
        pthread_mutex_unlock(&events->lock);
    }
    return NULL;
}

static bool explain_refusal(int code, Error *err) {
    Buf level = {0};
    file_read("/proc/sys/kernel/perf_event_paranoid", 1 << 10, &level, err);
    long paranoid = strtol(buf_text(&level), NULL, 10);
    buf_release(&level);
    if ((code == EACCES || code == EPERM) && paranoid > 2)
        return FAIL(err,
                    "kernel.perf_event_paranoid is %ld. To allow profiles, run "
                    "'sudo sysctl kernel.perf_event_paranoid=2'",
                    paranoid);
    if (code == EACCES || code == EPERM || code == ENOSYS)
        return FAIL(err,
                    "the kernel refuses perf_event_open (%s). To allow it in a container, add "
                    "'--cap-add PERFMON' or a seccomp profile that permits the call; elsewhere, "
                    "kernel.perf_event_paranoid must be 2 or less",
                    strerror(code));
    return FAIL(err, "perf_event_open failed: %s", strerror(code));
}

static void close_rings(PerfEvents *events) {
    for (; events->count; events->count--) {
        if (events->rings[events->count - 1] != MAP_FAILED)
            munmap(events->rings[events->count - 1], events->page_bytes + events->ring_bytes);
        close(events->fds[events->count - 1].fd);
    }
}

typedef enum { RINGS_OPEN, RINGS_TOO_LARGE, RINGS_REFUSED } RingsOutcome;

static RingsOutcome open_rings(PerfEvents *events, long cpus, Error *err) {
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof attributes,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = (uint64_t)events->period_ns,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
        .sample_regs_user = REGISTER_MASK,
        .sample_stack_user = (uint32_t)MIN(events->ring_bytes / FEWEST_SAMPLES_IN_RING, MOST_STACK_BYTES),
        .disabled = 1,
        .inherit = 1,
        .enable_on_exec = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .task = 1,
        .context_switch = 1,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        .watermark = 1,
        .wakeup_watermark = (uint32_t)events->ring_bytes / 4,
    };
    for (long cpu = 0; cpu < cpus; cpu++) {
        int fd = (int)syscall(SYS_perf_event_open, &attributes, 0, (int)cpu, -1, PERF_FLAG_FD_CLOEXEC);
        /* That CPU is offline. */
        if (fd < 0 && errno == ENODEV && (events->count || cpu + 1 < cpus))
            continue;
        if (fd < 0) {
            explain_refusal(errno, err);
            return RINGS_REFUSED;
        }
        void *ring =
            mmap(NULL, events->page_bytes + events->ring_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        events->fds[events->count] = (struct pollfd){.fd = fd, .events = POLLIN};
        events->rings[events->count++] = ring;
        if (ring == MAP_FAILED) {
            error_set(err, "the kernel gives too little locked memory for samples. To allow more, raise "
                           "'ulimit -l' or kernel.perf_event_mlock_kb");
            return RINGS_TOO_LARGE;
        }
    }
    return RINGS_OPEN;
}

/* If a child inherits all of a thread's events, the kernel may swap the two sets as it switches between them.
 * The originals would then end with that child. One event that is not inherited prevents the swap. */
static bool open_anchor(PerfEvents *events, Error *err) {
    struct perf_event_attr attributes = {.type = PERF_TYPE_SOFTWARE,
                                         .size = sizeof attributes,
                                         .config = PERF_COUNT_SW_DUMMY,
                                         .disabled = 1,
                                         .exclude_kernel = 1,
                                         .exclude_hv = 1};
    events->anchor_fd = (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    return events->anchor_fd >= 0 || explain_refusal(errno, err);
}

/* The reader takes no signal, so that an interrupt still wakes the thread that measures. */
static bool start_reader(PerfEvents *events, Error *err) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int code = pthread_create(&events->reader, NULL, read_rings, events);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    events->has_reader = code == 0;
    return events->has_reader || FAIL(err, "cannot start a thread: %s", strerror(code));
}

PerfEvents *perf_events_open(Error *err) {
    long cpus = MAX(sysconf(_SC_NPROCESSORS_CONF), 1);
    PerfEvents *events = xcalloc(1, sizeof *events);
    events->fds = xcalloc((size_t)cpus, sizeof *events->fds);
    events->rings = xcalloc((size_t)cpus, sizeof *events->rings);
    events->anchor_fd = -1;
    events->page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    events->period_ns = SHORTEST_PERIOD_NS * MIN(MAX(cpus / CPUS_AT_SHORTEST_PERIOD, 1), MOST_PERIODS);
    pthread_mutex_init(&events->lock, NULL);
    /* A user may lock only so much memory, in all the rings together. */
    events->ring_bytes = cpus > CPUS_AT_SHORTEST_PERIOD ? LARGEST_RING / 4 : LARGEST_RING;
    RingsOutcome outcome;
    while ((outcome = open_rings(events, cpus, err)) == RINGS_TOO_LARGE &&
           events->ring_bytes > SMALLEST_RING) {
        close_rings(events);
        events->ring_bytes /= 2;
    }
    if (outcome == RINGS_OPEN && open_anchor(events, err) && start_reader(events, err))
        return events;
    perf_events_close(events);
    return NULL;
}

void perf_events_record(PerfEvents *events) {
    Recording earlier = perf_events_take(events);
    recording_release(&earlier);
    pthread_mutex_lock(&events->lock);
    events->recording =
        (Recording){.samples = xcalloc(MOST_SAMPLES, sizeof(CpuSample)), .sample_ns = events->period_ns};
    events->samples_seen = 0;
    events->is_recording = true;
    pthread_mutex_unlock(&events->lock);
}

Recording perf_events_take(PerfEvents *events) {
    pthread_mutex_lock(&events->lock);
    empty_rings(events);
    Recording recording = events->recording;
    events->recording = (Recording){0};
    events->is_recording = false;
    pthread_mutex_unlock(&events->lock);
    return recording;
}

void recording_release(Recording *recording) {
    for (size_t i = 0; i < recording->sample_count; i++)
        free(recording->samples[i].stack);
    free(recording->samples);
    free(recording->events);
    *recording = (Recording){0};
}

void perf_events_close(PerfEvents *events) {
    pthread_mutex_lock(&events->lock);
    events->is_closing = true;
    pthread_mutex_unlock(&events->lock);
    if (events->has_reader)
        pthread_join(events->reader, NULL);
    close_rings(events);
    if (events->anchor_fd >= 0)
        close(events->anchor_fd);
    recording_release(&events->recording);
    pthread_mutex_destroy(&events->lock);
    free(events->rings);
    free(events->fds);
    free(events);
}
