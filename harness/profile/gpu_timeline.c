#include "harness/profile/gpu_timeline.h"

#include "common/os/clock.h"
#include "common/util/alloc.h"

/* A time in which at least one GPU worked without a break. */
typedef struct BusyStretch {
    int64_t from_ns, to_ns;
    int64_t busy_before_ns; /* the lengths of the earlier stretches together */
    size_t first_work;
} BusyStretch;

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int by_start(const void *first, const void *second) {
    return ORDER(((const GpuWork *)first)->from_ns, ((const GpuWork *)second)->from_ns);
}

static int stream_order(const GpuWork *a, const GpuWork *b) {
    if (a->process != b->process)
        return ORDER(a->process, b->process);
    return a->device != b->device ? ORDER(a->device, b->device) : ORDER(a->stream, b->stream);
}

static int by_stream_and_start(const void *first, const void *second) {
    int order = stream_order(first, second);
    return order ? order : by_start(first, second);
}

void gpu_timeline_finish(GpuTimeline *timeline) {
    GpuWork *work = timeline->work;
    if (!timeline->count)
        return;
    qsort(work, timeline->count, sizeof *work, by_stream_and_start);
    for (size_t i = 1; i < timeline->count; i++)
        if (stream_order(&work[i - 1], &work[i]) == 0) {
            work[i].from_ns = MAX(work[i].from_ns, work[i - 1].to_ns);
            work[i].to_ns = MAX(work[i].to_ns, work[i].from_ns);
        }
    qsort(work, timeline->count, sizeof *work, by_start);
    BusyStretch *last = NULL;
    for (size_t i = 0; i < timeline->count; i++) {
        if (last && work[i].from_ns <= last->to_ns) {
            last->to_ns = MAX(last->to_ns, work[i].to_ns);
            continue;
        }
        int64_t before_ns = last ? last->busy_before_ns + last->to_ns - last->from_ns : 0;
        last = PUSH(timeline->stretches, timeline->stretch_count);
        *last = (BusyStretch){work[i].from_ns, work[i].to_ns, before_ns, i};
    }
}

/* The last stretch that has begun by then, or NULL. */
static const BusyStretch *stretch_at(const GpuTimeline *timeline, int64_t at_ns) {
    size_t low = 0, high = timeline ? timeline->stretch_count : 0;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (timeline->stretches[middle].from_ns <= at_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? &timeline->stretches[low - 1] : NULL;
}

static int64_t busy_until_ns(const GpuTimeline *timeline, int64_t at_ns) {
    const BusyStretch *stretch = stretch_at(timeline, at_ns);
    return stretch ? stretch->busy_before_ns + MIN(at_ns, stretch->to_ns) - stretch->from_ns : 0;
}

int64_t gpu_timeline_idle_ns(const GpuTimeline *timeline, int64_t from_ns, int64_t to_ns) {
    if (to_ns <= from_ns)
        return 0;
    return to_ns - from_ns - (busy_until_ns(timeline, to_ns) - busy_until_ns(timeline, from_ns));
}

void gpu_timeline_add_turn(const GpuTimeline *timeline, const Turn *turn) {
    const BusyStretch *first = stretch_at(timeline, turn->from_ns);
    for (size_t i = first ? first->first_work : 0;
         i < timeline->count && timeline->work[i].from_ns < turn->to_ns; i++) {
        const GpuWork *work = &timeline->work[i];
        int64_t length_ns = MIN(work->to_ns, turn->to_ns) - MAX(work->from_ns, turn->from_ns);
        const Frame frames[] = {{GPU_ROOT_FRAME, FRAME_CODE}, {work->name, FRAME_CODE}};
        if (length_ns > 0)
            profile_add(turn->profile, turn->side, frames, COUNT_OF(frames), ns_to_ms(length_ns));
    }
    profile_add(turn->profile, turn->side, &(Frame){"[GPU idle]", FRAME_GPU_IDLE}, 1,
                ns_to_ms(gpu_timeline_idle_ns(timeline, turn->from_ns, turn->to_ns)));
}

void gpu_timeline_release(GpuTimeline *timeline) {
    free(timeline->work);
    free(timeline->stretches);
    *timeline = (GpuTimeline){0};
}
