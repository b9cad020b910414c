/* The source of CPU samples. The samples give the stacks. The threads' switches give the time in which
 * nothing ran, and the whole CPU time, of which the part that no sample stands for was spent in the kernel.
 */
#include "common/os/clock.h"
#include "common/util/alloc.h"
#include "harness/profile/gpu_timeline.h"
#include "harness/profile/sample_source.h"
#include "harness/profile/unwinder_linux.h"

#define MOST_LOST_FRACTION 0.01

static const Frame KERNEL = {"[kernel]", FRAME_KERNEL}, OFF_CPU = {"[off the CPU]", FRAME_OFF_CPU};

typedef struct {
    SampleSource source;
    PerfEvents *events;
    Unwinder *unwinder;
} CpuSamples;

/* A time in which one thread ran, or waited for a CPU after losing one. */
typedef struct {
    int64_t from_ns, to_ns;
    pid_t process;
    bool is_running;
} Span;

static int by_thread_and_time(const void *first, const void *second) {
    const ThreadEvent *a = first, *b = second;
    if (a->thread != b->thread)
        return a->thread < b->thread ? -1 : 1;
    return (a->at_ns > b->at_ns) - (a->at_ns < b->at_ns);
}

static int by_start(const void *first, const void *second) {
    const Span *a = first, *b = second;
    return (a->from_ns > b->from_ns) - (a->from_ns < b->from_ns);
}

/* The spans in the order of their starts. The caller frees them. */
static Span *spans_of(Recording *recording, size_t *count) {
    Span *spans = NULL;
    ThreadEvent *events = recording->events;
    if (recording->event_count)
        qsort(events, recording->event_count, sizeof *events, by_thread_and_time);
    for (size_t i = 0; i < recording->event_count; i++) {
        const ThreadEvent *event = &events[i];
        bool is_first = !i || event[-1].thread != event->thread;
        bool is_last = i + 1 == recording->event_count || event[1].thread != event->thread;
        /* A thread was running from the start unless its first event put it on a CPU. */
        if (is_first && !(event->is_switch && event->state == THREAD_RUNNING))
            *PUSH(spans, *count) = (Span){0, event->at_ns, event->process, true};
        if (event->state != THREAD_ASLEEP)
            *PUSH(spans, *count) = (Span){event->at_ns, is_last ? INT64_MAX : event[1].at_ns, event->process,
                                          event->state == THREAD_RUNNING};
    }
    if (*count)
        qsort(spans, *count, sizeof *spans, by_start);
    return spans;
}

/* A side may have started processes since it was scanned, so only those of the other side are left out. */
static bool is_in_turn(const Turn *turn, const ProcessTree *const trees[2], pid_t process) {
    return !process_tree_holds(trees[1 - turn->side], process);
}

static void add_time_outside_code(const Turn *turn, const ProcessTree *const trees[2], const Span *spans,
                                  size_t count, int64_t sampled_ns) {
    int64_t running_ns = 0, awake_ns = 0, awake_until_ns = turn->from_ns;
    for (size_t i = 0; i < count && spans[i].from_ns < turn->to_ns; i++) {
        int64_t from_ns = MAX(spans[i].from_ns, turn->from_ns), to_ns = MIN(spans[i].to_ns, turn->to_ns);
        if (to_ns <= from_ns || !is_in_turn(turn, trees, spans[i].process))
            continue;
        running_ns += spans[i].is_running ? gpu_timeline_idle_ns(turn->gpu, from_ns, to_ns) : 0;
        awake_ns += gpu_timeline_idle_ns(turn->gpu, MAX(from_ns, awake_until_ns), to_ns);
        awake_until_ns = MAX(awake_until_ns, to_ns);
    }
    /* In one turn this may be negative, since a sample stands for a whole period. Those errors cancel. */
    profile_add(turn->profile, turn->side, &KERNEL, 1, ns_to_ms(running_ns - sampled_ns));
    if (!turn->is_slice)
        profile_add(turn->profile, turn->side, &OFF_CPU, 1,
                    ns_to_ms(gpu_timeline_idle_ns(turn->gpu, turn->from_ns, turn->to_ns) - awake_ns));
}

/* Returns the time that the turn's samples stand for. */
static int64_t add_samples(CpuSamples *self, const Turn *turn, const ProcessTree *const trees[2],
                           const Recording *recording) {
    int64_t sampled_ns = 0;
    for (size_t i = 0; i < recording->sample_count; i++) {
        const CpuSample *sample = &recording->samples[i];
        if (sample->at_ns < turn->from_ns || sample->at_ns >= turn->to_ns ||
            !is_in_turn(turn, trees, sample->process) ||
            !gpu_timeline_idle_ns(turn->gpu, sample->at_ns, sample->at_ns + 1))
            continue;
        Frame frames[DEEPEST_STACK];
        size_t depth = unwinder_stack(self->unwinder, sample, frames);
        profile_add(turn->profile, turn->side, frames, depth, ns_to_ms(recording->sample_ns));
        sampled_ns += recording->sample_ns;
    }
    turn->profile->sample_ms = MAX(turn->profile->sample_ms, ns_to_ms(recording->sample_ns));
    return sampled_ns;
}

static void record(SampleSource *source) {
    perf_events_record(((CpuSamples *)source)->events);
}

static bool collect(SampleSource *source, const Turn *turns, size_t count,
                    const ProcessTree *const trees[2]) {
    CpuSamples *self = (CpuSamples *)source;
    Recording recording = perf_events_take(self->events);
    /* A side that ran left at least a switch, unless its program is set-user-ID and so may not be watched. */
    bool is_whole =
        recording.received && (double)recording.lost <= MOST_LOST_FRACTION * (double)recording.sample_count;
    size_t span_count = 0;
    Span *spans = spans_of(&recording, &span_count);
    unwinder_refresh(self->unwinder);
    for (size_t i = 0; is_whole && i < count; i++)
        add_time_outside_code(&turns[i], trees, spans, span_count,
                              add_samples(self, &turns[i], trees, &recording));
    free(spans);
    recording_release(&recording);
    return is_whole;
}

static void close_source(SampleSource *source) {
    CpuSamples *self = (CpuSamples *)source;
    perf_events_close(self->events);
    unwinder_free(self->unwinder);
    free(self);
}

SampleSource *cpu_samples_open(Error *err) {
    PerfEvents *events = perf_events_open(err);
    if (!events)
        return NULL;
    CpuSamples *self = xcalloc(1, sizeof *self);
    *self =
        (CpuSamples){{.record = record, .collect = collect, .close = close_source}, events, unwinder_new()};
    return &self->source;
}
