/* A server's measured requests, from their prompts to their events. It must not be moved. */
#pragma once

#include "harness/http/prompt_length.h"
#include "harness/http/transfer_pool.h"
#include "harness/target/event_queue.h"

typedef struct Stream Stream;

/* Set the first two fields, open the link, and zero the rest. */
typedef struct {
    const Target *target;
    const Endpoint *endpoint;
    TransferPool link;
    PromptSizer fits;
    Stream *prepared, *last_prepared, *flying;
    int64_t
        lingering_ns; /* when to look for replies that have ended on a connection that has not; 0 for never */
    EventQueue events;
} Streams;

bool streams_prepare(Streams *streams, const Request *request, Error *err);
/* Sends the oldest that is prepared, or else prepares this one. */
bool streams_submit(Streams *streams, const Request *request, int64_t *sent_ns, Error *err);
void streams_transfer(Streams *streams);
/* When streams_transfer is due, even if nothing is ready; 0 for never. */
int64_t streams_wake_ns(const Streams *streams);
/* Drops the requests in flight, and the events that are waiting. */
void streams_cancel(Streams *streams);
/* Drops those that are prepared too. */
void streams_clear(Streams *streams);
void streams_release(Streams *streams);
