/* Continuous batching. Completions get slots in order of arrival, all running completions share each batch,
 * and a completion may leave after any batch. */
#pragma once

#include "engine/serve/completion.h"

typedef struct {
    Engine *engine;
    OpenAiCompletion **completions; /* in order of arrival; the first `running` of them have slots */
    size_t count, running, capacity;
    Generation **batch;
} Scheduler;

/* `queue` is the number of completions that may wait for a slot. */
void scheduler_init(Scheduler *scheduler, Engine *engine, size_t queue);
bool scheduler_is_full(const Scheduler *scheduler);
/* The scheduler must not be full. It borrows `completion` until that is finished or removed. */
void scheduler_add(Scheduler *scheduler, OpenAiCompletion *completion);
/* Frees the completion's slot or its place in the queue, if it has either. */
void scheduler_remove(Scheduler *scheduler, const OpenAiCompletion *completion);
bool scheduler_is_waiting(const Scheduler *scheduler, const OpenAiCompletion *completion);
/* Runs one batch, if there is work. */
bool scheduler_step(Scheduler *scheduler, Error *err);
void scheduler_release(Scheduler *scheduler);
