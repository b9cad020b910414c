/* What a target's threads did in each stage of one request. A zeroed ThreadActivity is empty. */
#pragma once

#include "common/os/process_tree.h"

/* The stages of a request, in order. STAGE_FILL reads the context that precedes the prompt, and is not timed.
 */
typedef enum { STAGE_FILL, STAGE_PROMPT, STAGE_GENERATION, STAGE_DONE, STAGE_COUNT } Stage;

/* Readings taken as each stage from STAGE_PROMPT on began. */
typedef struct {
    Activity at_stage[STAGE_COUNT];
    int64_t
        at_ns[STAGE_COUNT]; /* on the request's own clock, which stands still while the target is paused */
    /* The caller sets this beforehand if it needs only `at_ns`. That saves waiting for the frozen threads to
     * settle, and reading them. */
    bool times_only;
} ThreadActivity;

/* The time from the start of stage `from` to the start of stage `to`. The next three use the same span. */
double thread_activity_span_ns(const ThreadActivity *activity, Stage from, Stage to);
/* The fraction of the span in which thread `id` was busy. Time spent queued for a CPU counts as busy, so that
 * the fraction does not depend on the machine's load. */
double thread_activity_busy_fraction(const ThreadActivity *activity, Stage from, Stage to, pid_t id);
/* The CPU time of all the target's processes, as a fraction of the span. */
double thread_activity_cpu_fraction(const ThreadActivity *activity, Stage from, Stage to);
/* The longest time that any thread but `id` was queued for a CPU in the span. An `id` of 0 leaves none out.
 */
double thread_activity_others_queued_ns(const ThreadActivity *activity, Stage from, Stage to, pid_t id);
/* The busy fraction of the whole request, summed over the threads. It can exceed 1. */
double thread_activity_total_fraction(const ThreadActivity *activity);
/* Whether the request's work was done by threads that existed both before it and after it. */
bool thread_activity_has_lasting_threads(const ThreadActivity *activity);
void thread_activity_release(ThreadActivity *activity);
