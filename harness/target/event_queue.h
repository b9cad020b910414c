/* Events that are waiting for next_event. A zeroed queue is empty. */
#pragma once

#include "harness/target/target.h"

typedef struct {
    Event *items;
    size_t count, taken;
} EventQueue;

/* Keeps copies of what the event points to. */
void event_queue_add(EventQueue *queue, Event event);
/* Takes the oldest event, or gives EVENT_NONE. What an event points to is valid until the queue has run
 * empty. */
Event event_queue_next(EventQueue *queue);
void event_queue_clear(EventQueue *queue);
