/* Sends one request to one target, and times the reply as its bytes arrive. The request has a clock of its
 * own, which stands still while the target is paused. Any earlier requests are sent first, whole, as its
 * STAGE_FILL.
 *
 * Call timed_request_init; then timed_request_run and timed_request_pause until the stage is STAGE_DONE; then
 * timed_request_finish; and in any case timed_request_release. timed_request_whole does all of that. */
#pragma once

#include "harness/measure/running_target.h"
#include "harness/measure/thread_activity.h"

typedef struct {
    RunningTarget *side;
    const Request *request;
    /* NULL, unless the caller sets it to learn what the threads do. That needs a target that can be frozen.
     */
    ThreadActivity *activity;
    Sample sample;
    Stage stage;
    Stage recorded_stage; /* the latest stage whose start is in `activity` */
    bool submitted, paused;
    /* These two are moved forward by the length of each pause, so that differences from them leave pauses
     * out. */
    int64_t zero_ns;   /* when the request's clock started */
    int64_t heard_ns;  /* when its latest event came */
    int64_t paused_ns; /* when the latest pause began */
    int64_t cpu_before_ns;
} TimedRequest;

/* `sample` says what kind of sample this is, in its fields warmup, sliced, asks_logprobs and block. */
void timed_request_init(TimedRequest *timed, RunningTarget *side, const Request *request, Sample sample);
/* Lets the target work until the request's stage changes, or at most for `turn_ns` if that is not 0. */
bool timed_request_run(TimedRequest *timed, int64_t turn_ns, Error *err);
/* Freezes the target and stops the request's clock. */
void timed_request_pause(TimedRequest *timed);
/* Appends the sample to `result`. If tokpace was suspended meanwhile, the sample becomes a warm-up. */
void timed_request_finish(TimedRequest *timed, Result *result);
void timed_request_release(TimedRequest *timed);

/* Takes one sample without turns. It sends the request whose number is `sample.prompt`, or under load a round
 * that begins with that request. With an `activity`, the target is paused for a moment at each change of
 * stage, and is left frozen. */
bool timed_request_whole(RunningTarget *side, const Case *spec, Sample sample, ThreadActivity *activity,
                         Result *result, Error *err);
