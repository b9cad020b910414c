#include "harness/measure/watch.h"

#include <math.h>
#include <stdlib.h>

static const Thread *find_thread(const Activity *activity, pid_t id) {
    for (size_t i = 0; i < activity->count; i++)
        if (activity->threads[i].id == id)
            return &activity->threads[i];
    return NULL;
}

double watch_span_ns(const Watch *watch, Stage from, Stage to) {
    return (double)(watch->at_ns[to] - watch->at_ns[from]);
}

double watch_busy_share(const Watch *watch, Stage from, Stage to, pid_t id) {
    const Thread *before = find_thread(&watch->activity[from], id),
                 *after = find_thread(&watch->activity[to], id);
    return after ? (double)(after->busy_ns - (before ? before->busy_ns : 0)) / watch_span_ns(watch, from, to)
                 : 0;
}

double watch_cpu_share(const Watch *watch, Stage from, Stage to) {
    return (double)(watch->activity[to].cpu_ns - watch->activity[from].cpu_ns) /
           watch_span_ns(watch, from, to);
}

double watch_others_queued_ns(const Watch *watch, Stage from, Stage to, pid_t id) {
    double longest_ns = 0;
    for (size_t i = 0; i < watch->activity[to].count; i++) {
        const Thread *after = &watch->activity[to].threads[i],
                     *before = find_thread(&watch->activity[from], after->id);
        if (before && after->id != id)
            longest_ns = fmax(longest_ns, (double)(after->busy_ns - after->running_ns - before->busy_ns +
                                                   before->running_ns));
    }
    return longest_ns;
}

/* The process clocks also count threads that have come and gone. */
static double process_ns(const Watch *watch) {
    return (double)(watch->activity[STAGE_DONE].cpu_ns - watch->activity[STAGE_PROMPT].cpu_ns);
}

double watch_total_share(const Watch *watch) {
    const Activity *last = &watch->activity[STAGE_DONE];
    double share = 0;
    for (size_t i = 0; i < last->count; i++)
        share += watch_busy_share(watch, STAGE_PROMPT, STAGE_DONE, last->threads[i].id);
    return fmax(share, process_ns(watch) / watch_span_ns(watch, STAGE_PROMPT, STAGE_DONE));
}

bool watch_has_lasting_threads(const Watch *watch) {
    const Activity *last = &watch->activity[STAGE_DONE];
    double lasting_ns = 0;
    for (size_t i = 0; i < last->count; i++) {
        const Thread *before = find_thread(&watch->activity[STAGE_PROMPT], last->threads[i].id);
        lasting_ns += before ? (double)(last->threads[i].running_ns - before->running_ns) : 0;
    }
    return lasting_ns >= 0.99 * process_ns(watch);
}

void watch_release(Watch *watch) {
    for (Stage stage = 0; stage < STAGE_COUNT; stage++)
        free(watch->activity[stage].threads);
    *watch = (Watch){0};
}
