#include "harness/target/event_queue.h"

#include "common/util/alloc.h"

void event_queue_add(EventQueue *queue, Event event) {
    event.text = xstrdup(event.text);
    event.answer = xstrdup(event.answer);
    event.calls = cJSON_Duplicate(event.calls, true);
    event.details = cJSON_Duplicate(event.details, true);
    event.counters = cJSON_Duplicate(event.counters, true);
    event.logprobs = cJSON_Duplicate(event.logprobs, true);
    *PUSH(queue->items, queue->count) = event;
}

Event event_queue_next(EventQueue *queue) {
    if (queue->taken < queue->count)
        return queue->items[queue->taken++];
    event_queue_clear(queue);
    return (Event){0};
}

void event_queue_clear(EventQueue *queue) {
    for (size_t i = 0; i < queue->count; i++) {
        free((char *)queue->items[i].text);
        free((char *)queue->items[i].answer);
        cJSON_Delete((cJSON *)queue->items[i].calls);
        cJSON_Delete((cJSON *)queue->items[i].details);
        cJSON_Delete((cJSON *)queue->items[i].counters);
        cJSON_Delete((cJSON *)queue->items[i].logprobs);
    }
    free(queue->items);
    *queue = (EventQueue){0};
}
