/* A round of requests under load. Each is timed from when it was due, so a client or a server that falls
 * behind cannot hide the wait. A request that fails is counted, and the round goes on.
 *
 * Order: load_prepare, load_run, and always load_release. */
#pragma once

#include "harness/measure/running_target.h"

typedef struct {
    RunningTarget *side;
    const Case *spec;
    Request *requests;
    size_t count;
    Round *record;
    size_t sent, ended;
    size_t unread;    /* in flight, with no token yet */
    bool stalled;     /* no request has succeeded since a stall */
    size_t scheduled; /* those whose due time is known */
    int64_t began_ns, heard_ns;
} LoadRound;

/* The same `first` gives the same requests, at the same times. */
bool load_prepare(LoadRound *round, RunningTarget *side, const Case *spec, size_t first, Error *err);
/* Gives `sample` its round and its totals. With `must_serve`, it is an error if every request fails. */
bool load_run(LoadRound *round, Sample *sample, bool must_serve, Error *err);
void load_release(LoadRound *round);
