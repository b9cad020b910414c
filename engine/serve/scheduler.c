/* Lets as many requests run as the engine has sequences, and steps them together. */
#include "engine/serve/scheduler.h"

#include <string.h>

#include "common/util/alloc.h"

void scheduler_init(Scheduler *scheduler, Engine *engine, size_t queue) {
    size_t slots = engine->sequence_count;
    *scheduler = (Scheduler){.engine = engine,
                             .requests = xcalloc(slots + queue, sizeof(ServedRequest *)),
                             .capacity = slots + queue,
                             .batch = xcalloc(slots, sizeof(Generation *))};
}

static void fill_slots(Scheduler *scheduler) {
    scheduler->running = MIN(scheduler->count, scheduler->engine->sequence_count);
}

bool scheduler_is_full(const Scheduler *scheduler) {
    return scheduler->count == scheduler->capacity;
}

void scheduler_add(Scheduler *scheduler, ServedRequest *request) {
    scheduler->requests[scheduler->count++] = request;
    fill_slots(scheduler);
}

/* Returns `scheduler->count` if the request is not in the scheduler. */
static size_t index_of(const Scheduler *scheduler, const ServedRequest *request) {
    size_t index = 0;
    while (index < scheduler->count && scheduler->requests[index] != request)
        index++;
    return index;
}

void scheduler_remove(Scheduler *scheduler, const ServedRequest *request) {
    size_t index = index_of(scheduler, request);
    if (index == scheduler->count)
        return;
    generation_stop(&scheduler->requests[index]->generation);
    scheduler->count--;
    memmove(scheduler->requests + index, scheduler->requests + index + 1,
            (scheduler->count - index) * sizeof(ServedRequest *));
    fill_slots(scheduler);
}

bool scheduler_is_waiting(const Scheduler *scheduler, const ServedRequest *request) {
    size_t index = index_of(scheduler, request);
    return index >= scheduler->running && index < scheduler->count;
}

static bool step_those(Scheduler *scheduler, bool that_pool, Error *err) {
    size_t count = 0;
    for (size_t i = 0; i < scheduler->running; i++)
        if ((scheduler->requests[i]->request.pooling != POOLING_NONE) == that_pool)
            scheduler->batch[count++] = &scheduler->requests[i]->generation;
    return !count || generations_step(scheduler->batch, count, err);
}

bool scheduler_step(Scheduler *scheduler, Error *err) {
    if (!step_those(scheduler, false, err) || !step_those(scheduler, true, err))
        return false;
    size_t count = scheduler->running;
    /* Go backwards, because removing a request moves the later ones down. */
    while (count--) {
        ServedRequest *request = scheduler->requests[count];
        do {
            request->advance(request);
        } while (!request->finished && generation_take_drafted(&request->generation));
        if (request->finished || request->generation.failure)
            scheduler_remove(scheduler, request);
    }
    return true;
}

void scheduler_release(Scheduler *scheduler) {
    free(scheduler->requests);
    free(scheduler->batch);
}
