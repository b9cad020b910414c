/* Sends one target the requests that separate the parts of its time: overhead, prompt, decoding and sampling.
 * The cases are interleaved, so that noise affects them all alike. */
#pragma once

#include "harness/measure/running_target.h"

/* Adds complete, summarised measurements to the target's run, within about `budget_s`. `like` gives the
 * settings that a case's name does not. `notes` gets a sentence for each thing that could not be tried. */
bool measure_time_breakdown(RunningTarget *side, const Case *like, double budget_s, Strings *notes,
                            Error *err);
