/* Continuous batching. Requests get slots in order of arrival, all running requests share each batch,
 * and a request may leave after any batch. */
#pragma once

#include "engine/serve/served_request.h"

typedef struct {
    Engine *engine;
    ServedRequest **requests; /* in order of arrival; the first `running` of them have slots */
    size_t count, running, capacity;
    Generation **batch;
} Scheduler;

/* `queue` is the number of requests that may wait for a slot. */
void scheduler_init(Scheduler *scheduler, Engine *engine, size_t queue);
bool scheduler_is_full(const Scheduler *scheduler);
/* The scheduler must not be full. It borrows `request` until that is finished or removed. */
void scheduler_add(Scheduler *scheduler, ServedRequest *request);
/* Frees the request's slot or its place in the queue, if it has either. */
void scheduler_remove(Scheduler *scheduler, const ServedRequest *request);
bool scheduler_is_waiting(const Scheduler *scheduler, const ServedRequest *request);
/* Runs one batch of the requests that generate, and one of those that embed. A request leaves once it is
 * finished, or its generation has a failure. */
bool scheduler_step(Scheduler *scheduler, Error *err);
void scheduler_release(Scheduler *scheduler);
