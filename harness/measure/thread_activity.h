/* What a side's threads did in each stage of one request. A zeroed ThreadActivity is empty. */
#pragma once

#include "common/os/process_tree.h"

typedef enum { STAGE_FILL, STAGE_PROMPT, STAGE_GENERATION, STAGE_DONE, STAGE_COUNT } Stage;

/* The side's activity, and its own clock, as each stage after the filling began. */
typedef struct {
    Activity at_stage[STAGE_COUNT];
    int64_t at_ns[STAGE_COUNT];
    bool rough; /* set beforehand if only the clock matters; a frozen side is then not waited for */
} ThreadActivity;

/* From the start of one stage to the start of another. */
double thread_activity_span_ns(const ThreadActivity *activity, Stage from, Stage to);
/* The share of that span in which a thread was busy. Time in a CPU's queue counts, so the share does not
 * depend on the machine's load. */
double thread_activity_busy_share(const ThreadActivity *activity, Stage from, Stage to, pid_t id);
/* The CPU time of all its processes, as a share of that span. */
double thread_activity_cpu_share(const ThreadActivity *activity, Stage from, Stage to);
/* The longest that any other thread was queued for a CPU in that span. An `id` of 0 is no thread's. */
double thread_activity_others_queued_ns(const ThreadActivity *activity, Stage from, Stage to, pid_t id);
/* The busy share of the whole request, with all threads added up. */
double thread_activity_total_share(const ThreadActivity *activity);
/* Whether the request's work was done by threads that were there before it and after it. */
bool thread_activity_has_lasting_threads(const ThreadActivity *activity);
void thread_activity_release(ThreadActivity *activity);
