/* One request to one side, timed as bytes arrive on a clock that stands still while the side is paused.
 *
 * Order: exchange_init; exchange_run and exchange_pause until the stage is STAGE_DONE; exchange_finish; and
 * always exchange_release. exchange_whole does all of that. */
#pragma once

#include "harness/measure/side.h"
#include "harness/measure/watch.h"

typedef struct {
    Side *side;
    const Request *request;
    Watch *watch; /* NULL unless the caller sets one, which needs a side that can be frozen */
    Sample sample;
    Stage stage, watched; /* the latter is the latest stage in the watch */
    bool submitted, paused;
    int64_t zero_ns;  /* when its clock would have read 0, had it never paused */
    int64_t heard_ns; /* the same for its latest event */
    int64_t paused_ns, cpu_before_ns;
} Exchange;

/* `sample` gives the warmup, sliced and block fields. */
void exchange_init(Exchange *exchange, Side *side, const Request *request, Sample sample);
/* Lets the side work until its stage changes, or for `turn_ns`, of which 0 means no limit. */
bool exchange_run(Exchange *exchange, int64_t turn_ns, Error *err);
/* Freezes the side and stops its clock. */
void exchange_pause(Exchange *exchange);
/* Appends the sample. One during which tokpace was suspended becomes a warm-up. */
void exchange_finish(Exchange *exchange, Result *result);
void exchange_release(Exchange *exchange);

/* Takes one sample without turns: the request with the number in `sample.prompt`, or under load a round that
 * begins with it. With a `watch`, the side is paused for a moment at each stage, and left so. */
bool exchange_whole(Side *side, const Case *spec, Sample sample, Watch *watch, Result *result, Error *err);
