/* Runs one round of concurrent requests against a server. Each request is timed from when it was due, and not
 * from when it was sent, so a client or a server that falls behind cannot hide the wait. A request that fails
 * is counted, and the round goes on.
 *
 * Call load_round_prepare, then load_round_run, and in any case load_round_release. */
#pragma once

#include "harness/measure/running_target.h"

typedef struct {
    RunningTarget *side;
    const Case *spec;
    Request *requests;
    size_t count;
    Round *record;
    size_t sent, ended;
    size_t unread;    /* requests in flight that have had no token yet */
    bool stalled;     /* the server has stalled, and no request has succeeded since */
    size_t scheduled; /* requests whose due time is known */
    int64_t began_ns;
    int64_t heard_ns; /* when the server's current silence began */
} LoadRound;

/* `first` is the number of the round's first request. The same number gives the same requests, with the same
 * schedule. */
bool load_round_prepare(LoadRound *round, RunningTarget *side, const Case *spec, size_t first, Error *err);
/* Fills in the sample's round and its totals. With `must_serve`, it is an error if every request fails. */
bool load_round_run(LoadRound *round, Sample *sample, bool must_serve, Error *err);
void load_round_release(LoadRound *round);
