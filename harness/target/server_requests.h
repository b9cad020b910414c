/* The measured requests to one server. It writes their bodies, sends them, and turns their replies into
 * events. A Streams must not be moved once it is open. */
#pragma once

#include "harness/http/prompt_length.h"
#include "harness/http/transfer_pool.h"
#include "harness/target/event_queue.h"

typedef struct Stream Stream;

typedef struct {
    const Target *target;
    const Endpoint *endpoint;
    TransferPool pool;
    PromptSizer sizer;
    Stream *prepared, *last_prepared; /* a queue of those that are ready to be sent */
    Stream *flying;                   /* a list of those that have been sent, and have not ended */
    /* When to look for replies that have ended although their HTTP response has not; 0 for never. */
    int64_t lingering_ns;
    EventQueue events;
} Streams;

/* Borrows the target and the endpoint. Release `streams` afterwards, even on failure. */
bool streams_open(Streams *streams, const Target *target, const Endpoint *endpoint, Error *err);
/* Does all the work that would delay sending the request, such as cutting its prompt to length. */
bool streams_prepare(Streams *streams, const Request *request, Error *err);
/* Sends the oldest prepared request. If there is none, it first prepares `request`. */
bool streams_submit(Streams *streams, const Request *request, int64_t *sent_ns, Error *err);
void streams_transfer(Streams *streams);
/* When streams_transfer is due, even if no descriptor is ready; 0 for never. */
int64_t streams_wake_ns(const Streams *streams);
/* Drops the requests in flight, and the events that are waiting. */
void streams_cancel(Streams *streams);
/* Drops the prepared requests too. */
void streams_clear(Streams *streams);
void streams_release(Streams *streams);
