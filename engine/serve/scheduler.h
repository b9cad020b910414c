/* Continuous batching: completions take slots in order of arrival, share each step, and may leave after any.
 */
#pragma once

#include "engine/serve/completion.h"

typedef struct {
    Engine *engine;
    Completion **line; /* in order of arrival; the first `running` have slots */
    size_t count, running, room;
    Generation **batch;
} Scheduler;

/* `queue` is how many may wait for a slot. */
void scheduler_init(Scheduler *scheduler, Engine *engine, size_t queue);
bool scheduler_is_full(const Scheduler *scheduler);
/* It must not be full. Borrows `completion` until it is finished or removed. */
void scheduler_add(Scheduler *scheduler, Completion *completion);
/* Frees its slot or its place in the queue, if it has one. */
void scheduler_remove(Scheduler *scheduler, const Completion *completion);
bool scheduler_is_waiting(const Scheduler *scheduler, const Completion *completion);
/* Runs one batch, if there is work. */
bool scheduler_step(Scheduler *scheduler, Error *err);
void scheduler_release(Scheduler *scheduler);
