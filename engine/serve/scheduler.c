/* Lets as many completions run as the engine has sequences, and steps them together. */
#include "engine/serve/scheduler.h"

#include <string.h>

#include "common/util/alloc.h"

void scheduler_init(Scheduler *scheduler, Engine *engine, size_t queue) {
    size_t slots = engine->sequence_count;
    *scheduler = (Scheduler){.engine = engine,
                             .completions = xcalloc(slots + queue, sizeof(OpenAiCompletion *)),
                             .capacity = slots + queue,
                             .batch = xcalloc(slots, sizeof(Generation *))};
}

static void fill_slots(Scheduler *scheduler) {
    scheduler->running = MIN(scheduler->count, scheduler->engine->sequence_count);
}

bool scheduler_is_full(const Scheduler *scheduler) {
    return scheduler->count == scheduler->capacity;
}

void scheduler_add(Scheduler *scheduler, OpenAiCompletion *completion) {
    scheduler->completions[scheduler->count++] = completion;
    fill_slots(scheduler);
}

/* Returns `scheduler->count` if the completion is not in the scheduler. */
static size_t index_of(const Scheduler *scheduler, const OpenAiCompletion *completion) {
    size_t index = 0;
    while (index < scheduler->count && scheduler->completions[index] != completion)
        index++;
    return index;
}

void scheduler_remove(Scheduler *scheduler, const OpenAiCompletion *completion) {
    size_t index = index_of(scheduler, completion);
    if (index == scheduler->count)
        return;
    generation_stop(&scheduler->completions[index]->generation);
    scheduler->count--;
    memmove(scheduler->completions + index, scheduler->completions + index + 1,
            (scheduler->count - index) * sizeof(OpenAiCompletion *));
    fill_slots(scheduler);
}

bool scheduler_is_waiting(const Scheduler *scheduler, const OpenAiCompletion *completion) {
    size_t index = index_of(scheduler, completion);
    return index >= scheduler->running && index < scheduler->count;
}

bool scheduler_step(Scheduler *scheduler, Error *err) {
    size_t count = scheduler->running;
    for (size_t i = 0; i < count; i++)
        scheduler->batch[i] = &scheduler->completions[i]->generation;
    if (count && !generations_step(scheduler->batch, count, err))
        return false;
    /* Go backwards, because removing a completion moves the later ones down. */
    while (count--) {
        completion_advance(scheduler->completions[count]);
        if (scheduler->completions[count]->finished)
            scheduler_remove(scheduler, scheduler->completions[count]);
    }
    return true;
}

void scheduler_release(Scheduler *scheduler) {
    free(scheduler->completions);
    free(scheduler->batch);
}
