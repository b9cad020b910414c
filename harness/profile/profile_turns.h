/* Sends the requests of a profile, and notes which side worked on which phase at each moment. The samples of
 * these requests are thrown away, so they never reach a verdict. */
#pragma once

#include "harness/measure/running_target.h"
#include "harness/profile/profile_plan.h"
#include "harness/profile/sample_source.h"

typedef struct {
    RunningTarget *sides;
    const ProfiledCase *profiled;
    Profile *profiles[PROFILED_PHASES]; /* NULL for a phase that is not profiled */
    bool freezes;                       /* a side may be frozen while the other works */
    int64_t deadline_ns;                /* on the sides' clock; a request fails once it has passed */
    Turn *turns;                        /* the caller takes them, and frees them */
    size_t turn_count;
} TurnLog;

/* Sends request `number` of the case to one side, and adds its tokens to the open blocks. */
bool turns_send_whole(TurnLog *log, size_t side, size_t number, Error *err);
/* The same for both sides, in short turns, beginning with the side `first`. */
bool turns_send_sliced(TurnLog *log, size_t first, size_t number, Error *err);
