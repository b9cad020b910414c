/* Sends one target the requests that tell the parts of its time apart. They take turns, so they share the
 * noise. */
#pragma once

#include "harness/measure/running_target.h"

/* Adds measurements to the side's run, complete and summarised, within about `budget_s`. `like` gives the
 * settings that a case's name does not. What could not be tried goes to `notes`. */
bool measure_time_breakdown(RunningTarget *side, const Case *like, double budget_s, Strings *notes,
                            Error *err);
