#include "harness/measure/thread_activity.h"

#include <math.h>
#include <stdlib.h>

static const Thread *find_thread(const Activity *activity, pid_t id) {
    for (size_t i = 0; i < activity->count; i++)
        if (activity->threads[i].id == id)
            return &activity->threads[i];
    return NULL;
}

double thread_activity_span_ns(const ThreadActivity *activity, Stage from, Stage to) {
    return (double)(activity->at_ns[to] - activity->at_ns[from]);
}

double thread_activity_busy_fraction(const ThreadActivity *activity, Stage from, Stage to, pid_t id) {
    const Thread *before = find_thread(&activity->at_stage[from], id),
                 *after = find_thread(&activity->at_stage[to], id);
    if (!after)
        return 0;
    int64_t busy_ns = after->busy_ns - (before ? before->busy_ns : 0);
    return (double)busy_ns / thread_activity_span_ns(activity, from, to);
}

double thread_activity_cpu_fraction(const ThreadActivity *activity, Stage from, Stage to) {
    return (double)(activity->at_stage[to].cpu_ns - activity->at_stage[from].cpu_ns) /
           thread_activity_span_ns(activity, from, to);
}

static int64_t queued_ns(const Thread *thread) {
    return thread->busy_ns - thread->running_ns;
}

double thread_activity_others_queued_ns(const ThreadActivity *activity, Stage from, Stage to, pid_t id) {
    double longest_ns = 0;
    for (size_t i = 0; i < activity->at_stage[to].count; i++) {
        const Thread *after = &activity->at_stage[to].threads[i],
                     *before = find_thread(&activity->at_stage[from], after->id);
        if (before && after->id != id)
            longest_ns = fmax(longest_ns, (double)(queued_ns(after) - queued_ns(before)));
    }
    return longest_ns;
}

/* The CPU time of the whole request, by the processes' own clocks. Unlike a sum over the threads, that
 * includes threads which have ended. */
static double process_ns(const ThreadActivity *activity) {
    return (double)(activity->at_stage[STAGE_DONE].cpu_ns - activity->at_stage[STAGE_PROMPT].cpu_ns);
}

double thread_activity_total_fraction(const ThreadActivity *activity) {
    const Activity *last = &activity->at_stage[STAGE_DONE];
    double fraction = 0;
    for (size_t i = 0; i < last->count; i++)
        fraction += thread_activity_busy_fraction(activity, STAGE_PROMPT, STAGE_DONE, last->threads[i].id);
    return fmax(fraction, process_ns(activity) / thread_activity_span_ns(activity, STAGE_PROMPT, STAGE_DONE));
}

bool thread_activity_has_lasting_threads(const ThreadActivity *activity) {
    const Activity *last = &activity->at_stage[STAGE_DONE];
    double lasting_ns = 0;
    for (size_t i = 0; i < last->count; i++) {
        const Thread *before = find_thread(&activity->at_stage[STAGE_PROMPT], last->threads[i].id);
        if (before)
            lasting_ns += (double)(last->threads[i].running_ns - before->running_ns);
    }
    return lasting_ns >= 0.99 * process_ns(activity);
}

void thread_activity_release(ThreadActivity *activity) {
    for (Stage stage = 0; stage < STAGE_COUNT; stage++)
        free(activity->at_stage[stage].threads);
    *activity = (ThreadActivity){0};
}
