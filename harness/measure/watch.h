/* What a side's threads did in each stage of one request. A zeroed Watch is empty. */
#pragma once

#include "common/base/process_tree.h"

typedef enum { STAGE_FILL, STAGE_PROMPT, STAGE_GENERATION, STAGE_DONE, STAGE_COUNT } Stage;

/* The side's activity, and its own clock, as each stage after the filling began. */
typedef struct {
    Activity activity[STAGE_COUNT];
    int64_t at_ns[STAGE_COUNT];
    bool rough; /* set beforehand if only the clock matters; a frozen side is then not waited for */
} Watch;

/* From the start of one stage to the start of another. */
double watch_span_ns(const Watch *watch, Stage from, Stage to);
/* The share of that span in which a thread was busy. Time in a CPU's queue counts, so the share does not
 * depend on the machine's load. */
double watch_busy_share(const Watch *watch, Stage from, Stage to, pid_t id);
/* The CPU time of all its processes, as a share of that span. */
double watch_cpu_share(const Watch *watch, Stage from, Stage to);
/* The longest that any other thread was queued for a CPU in that span. An `id` of 0 is no thread's. */
double watch_others_queued_ns(const Watch *watch, Stage from, Stage to, pid_t id);
/* The busy share of the whole request, with all threads added up. */
double watch_total_share(const Watch *watch);
/* Whether the request's work was done by threads that were there before it and after it. */
bool watch_has_lasting_threads(const Watch *watch);
void watch_release(Watch *watch);
