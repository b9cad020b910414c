#include "engine/serve/scheduler.h"

#include <string.h>

#include "common/util/alloc.h"

void scheduler_init(Scheduler *scheduler, Engine *engine, size_t queue) {
    size_t slots = engine->sequence_count;
    *scheduler = (Scheduler){.engine = engine,
                             .line = xcalloc(slots + queue, sizeof(Completion *)),
                             .room = slots + queue,
                             .batch = xcalloc(slots, sizeof(Generation *))};
}

static bool is_taken(const Scheduler *scheduler, size_t sequence) {
    for (size_t i = 0; i < scheduler->running; i++)
        if (scheduler->line[i]->generation.sequence == sequence)
            return true;
    return false;
}

/* The lowest free sequence, since the cache takes memory only for those that were ever used. */
static void fill_slots(Scheduler *scheduler) {
    for (size_t sequence = 0;
         sequence < scheduler->engine->sequence_count && scheduler->running < scheduler->count; sequence++)
        if (!is_taken(scheduler, sequence))
            scheduler->line[scheduler->running++]->generation.sequence = sequence;
}

bool scheduler_is_full(const Scheduler *scheduler) {
    return scheduler->count == scheduler->room;
}

void scheduler_add(Scheduler *scheduler, Completion *completion) {
    scheduler->line[scheduler->count++] = completion;
    fill_slots(scheduler);
}

/* The count, if it is not in the line. */
static size_t place_of(const Scheduler *scheduler, const Completion *completion) {
    size_t place = 0;
    while (place < scheduler->count && scheduler->line[place] != completion)
        place++;
    return place;
}

void scheduler_remove(Scheduler *scheduler, const Completion *completion) {
    size_t place = place_of(scheduler, completion);
    if (place == scheduler->count)
        return;
    memmove(scheduler->line + place, scheduler->line + place + 1,
            (--scheduler->count - place) * sizeof(Completion *));
    scheduler->running -= place < scheduler->running;
    fill_slots(scheduler);
}

bool scheduler_is_waiting(const Scheduler *scheduler, const Completion *completion) {
    size_t place = place_of(scheduler, completion);
    return place >= scheduler->running && place < scheduler->count;
}

bool scheduler_step(Scheduler *scheduler, Error *err) {
    size_t count = scheduler->running;
    for (size_t i = 0; i < count; i++)
        scheduler->batch[i] = &scheduler->line[i]->generation;
    if (count && !generations_step(scheduler->batch, count, err))
        return false;
    while (count--) {
        completion_advance(scheduler->line[count]);
        if (scheduler->line[count]->finished)
            scheduler_remove(scheduler, scheduler->line[count]);
    }
    return true;
}

void scheduler_release(Scheduler *scheduler) {
    free(scheduler->line);
    free(scheduler->batch);
}
