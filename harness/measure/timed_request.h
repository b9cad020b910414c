/* One request to one side, timed as bytes arrive on a clock that stands still while the side is paused.
 *
 * Order: timed_request_init; timed_request_run and timed_request_pause until the stage is STAGE_DONE;
 * timed_request_finish; and always timed_request_release. timed_request_whole does all of that. */
#pragma once

#include "harness/measure/running_target.h"
#include "harness/measure/thread_activity.h"

typedef struct {
    RunningTarget *side;
    const Request *request;
    ThreadActivity *activity; /* NULL unless the caller sets one, which needs a side that can be frozen */
    Sample sample;
    Stage stage, watched; /* the latter is the latest stage in the watch */
    bool submitted, paused;
    int64_t zero_ns;  /* when its clock would have read 0, had it never paused */
    int64_t heard_ns; /* the same for its latest event */
    int64_t paused_ns, cpu_before_ns;
} TimedRequest;

/* `sample` gives the warmup, sliced and block fields. */
void timed_request_init(TimedRequest *timed, RunningTarget *side, const Request *request, Sample sample);
/* Lets the side work until its stage changes, or for `turn_ns`, of which 0 means no limit. */
bool timed_request_run(TimedRequest *timed, int64_t turn_ns, Error *err);
/* Freezes the side and stops its clock. */
void timed_request_pause(TimedRequest *timed);
/* Appends the sample. One during which tokpace was suspended becomes a warm-up. */
void timed_request_finish(TimedRequest *timed, Result *result);
void timed_request_release(TimedRequest *timed);

/* Takes one sample without turns: the request with the number in `sample.prompt`, or under load a round that
 * begins with it. With a `watch`, the side is paused for a moment at each stage, and left so. */
bool timed_request_whole(RunningTarget *side, const Case *spec, Sample sample, ThreadActivity *activity,
                         Result *result, Error *err);
