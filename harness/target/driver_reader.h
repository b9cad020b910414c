/* Turns what a driver prints into events. It has no clock and no process. Anything that breaks the protocol
 * is a failure, and never a sample. A zeroed reader awaits the first line. */
#pragma once

#include "harness/http/vectors.h"
#include "harness/target/target.h"

/* A request that was sent with an "id", and has not ended. */
typedef struct {
    size_t id, tokens, max_tokens;
} OpenRequest;

typedef struct {
    enum { DRIVER_LOADING, DRIVER_IDLE, DRIVER_FILLING, DRIVER_GENERATING, DRIVER_EMBEDDING } stage;
    Buf incoming;
    size_t parsed, searched; /* the bytes already parsed, and how many after those hold no line end */
    size_t received;         /* bytes, since the latest request */
    bool closed;             /* set it when nothing more will come */
    bool is_private;         /* set it once the driver has had the user's own text */
    cJSON *message;
    size_t tokens, max_tokens;
    cJSON *logprobs; /* of the open request, or NULL */
    cJSON *calls;    /* of the latest "done" line, or NULL */
    Vectors vectors; /* while it embeds, `max_tokens` is the number of inputs */
    OpenRequest *overlapping;
    size_t overlapping_count;
} DriverReader;

/* Call one of these when a request is sent. The events of an overlapping one have its `id` as their request.
 */
void driver_reader_expect(DriverReader *reader, size_t max_tokens, bool has_context);
void driver_reader_expect_vectors(DriverReader *reader, size_t inputs);
void driver_reader_expect_overlapping(DriverReader *reader, size_t id, size_t max_tokens);
/* Take its events before feeding it again. */
bool driver_reader_feed(DriverReader *reader, const char *bytes, size_t size, Error *err);
/* Fills in a zeroed event, which stays EVENT_NONE when no whole message is left. */
bool driver_reader_next(DriverReader *reader, Event *event, Error *err);
void driver_reader_release(DriverReader *reader);
