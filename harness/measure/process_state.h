/* The life cycle of a measured target's process, as a pure state machine. running_target.c does the starting,
 * freezing and stopping, and records each step here. */
#pragma once

#include <stdbool.h>

/* The states remember whether the process has been frozen, because some programs do not survive freezing. A
 * comparison that sees such a failure tries again without it. */
typedef enum {
    PROCESS_STOPPED,
    PROCESS_RUNNING, /* and it has not been frozen since it started */
    PROCESS_FROZEN,
    PROCESS_THAWED, /* running again after being frozen */
    /* In the last three states the process has been stopped because of a failure. */
    PROCESS_FAILED,              /* it did not start, or it crashed or hung, without ever being frozen */
    PROCESS_FAILED_AFTER_FREEZE, /* it crashed or hung after being frozen at least once */
    PROCESS_REFUSED, /* it stayed alive but would not serve a request, so measuring it another way cannot help
                      */
    PROCESS_STATE_COUNT
} ProcessState;

typedef enum {
    PROCESS_ON_START,
    PROCESS_ON_FREEZE,
    PROCESS_ON_THAW,
    PROCESS_ON_STOP,
    PROCESS_ON_FAILURE,
    PROCESS_ON_REFUSAL,
    PROCESS_ON_RETRY, /* the caller has dealt with the failure, and will start the process again */
    PROCESS_EVENT_COUNT
} ProcessEvent;

/* An event that does not apply, such as freezing a stopped process, leaves the state as it is. Stopping keeps
 * a failure on record, so that the caller can clean up first and then ask which process failed. */
ProcessState process_state_after(ProcessState state, ProcessEvent event);
/* Whether the process exists, frozen or not. */
bool process_state_is_alive(ProcessState state);
bool process_state_is_failure(ProcessState state);
