/* Assigns the engine's sequences to completions, and steps the running completions together. */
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

static bool is_taken(const Scheduler *scheduler, size_t sequence) {
    for (size_t i = 0; i < scheduler->running; i++)
        if (scheduler->completions[i]->generation.sequence == sequence)
            return true;
    return false;
}

/* Gives waiting completions the lowest free sequences, because the KV cache uses memory only for sequences
 * that were ever used. */
static void fill_slots(Scheduler *scheduler) {
    for (size_t sequence = 0;
         sequence < scheduler->engine->sequence_count && scheduler->running < scheduler->count; sequence++)
        if (!is_taken(scheduler, sequence))
            scheduler->completions[scheduler->running++]->generation.sequence = sequence;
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
    scheduler->count--;
    memmove(scheduler->completions + index, scheduler->completions + index + 1,
            (scheduler->count - index) * sizeof(OpenAiCompletion *));
    if (index < scheduler->running)
        scheduler->running--;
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
