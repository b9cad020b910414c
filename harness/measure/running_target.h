/* One target while it is being measured: starting and stopping it, freezing it, and waiting for its events
 * with a timeout. In a comparison each of the two is called a side.
 *
 * When a function here fails, the error names the target and carries the end of its log, and the target is
 * left stopped. */
#pragma once

#include "harness/measure/measure_context.h"
#include "harness/measure/process_state.h"
#include "harness/target/target.h"

/* A target is asked to exit until it has once been slow to do so. From then on it is not waited for. */
typedef enum { STOP_GRACEFULLY, STOP_AT_ONCE } StopMode;

/* A reply without tokens is an error, unless a comparison is going to judge it as broken output. */
typedef enum { EMPTY_REPLY_IS_ERROR, EMPTY_REPLY_IS_SAMPLE } EmptyReplyMode;

typedef struct RunningTarget {
    MeasureContext *measuring;
    Target *target;
    size_t target_index; /* in the run's targets */
    ProcessState state;
    StopMode stop_mode;
    EmptyReplyMode empty_reply;
    size_t starts;        /* how many have succeeded */
    int64_t ticked_ns;    /* when the periodic work for a silent target was last done */
    int64_t peak_read_ns; /* when its peak memory was last read */

    /* The rest describes the latest start, and stays valid after a failure. */
    const cJSON *description; /* what it said about itself, or NULL; valid only until it is next used */
    int64_t load_ns;
    bool load_suspended;      /* tokpace was suspended during the loading, so `load_ns` is not stored */
    int64_t first_request_ns; /* 0 if it is not known */
    size_t served;            /* requests that it has finished */
    bool last_request_sliced;
} RunningTarget;

/* How long a target may be silent. */
typedef struct {
    const char *awaited; /* what is being waited for, for messages, such as "token" */
    double limit_s;
    int64_t since_ns; /* when the silence began */
} Timeout;

/* The target begins stopped. It need not be prepared until running_target_check_case or the first start. */
void running_target_init(RunningTarget *side, MeasureContext *measuring, Target *target, size_t target_index);
/* Fails if the target cannot serve the case, unless the case is one that is then skipped; see support.h. */
bool running_target_check_case(const RunningTarget *side, const Case *spec, Error *err);
int64_t running_target_now_ns(const RunningTarget *side);

/* Whether the target has been started and not stopped since. It may be frozen. */
bool running_target_is_alive(const RunningTarget *side);
/* Whether the target's latest start ended in a failure of any kind. */
bool running_target_has_failed(const RunningTarget *side);
/* Whether that failure was a refusal: see PROCESS_REFUSED. */
bool running_target_has_refused(const RunningTarget *side);

/* Starts the target unless it is alive, and waits until it is ready. */
bool running_target_start(RunningTarget *side, Error *err);
/* Thaws the target, and does the work that must precede the request and should not be timed. Only for a kind
 * of target that has a Concurrency. */
bool running_target_prepare(RunningTarget *side, const Request *request, Error *err);
/* Gives the target's next event, or EVENT_NONE if there is none by `until_ns`. */
bool running_target_await(RunningTarget *side, Timeout timeout, int64_t until_ns, Event *event, Error *err);
/* Lets time pass between two requests, while still noticing a crash or an interrupt. */
bool running_target_idle(RunningTarget *side, int64_t until_ns, Error *err);
/* Keeps the target from using the CPU, if its kind allows that. See Freezer for `settle`. */
void running_target_freeze(RunningTarget *side, bool settle);
void running_target_thaw(RunningTarget *side);
/* Does nothing unless the target is alive. */
void running_target_stop(RunningTarget *side);

/* For a caller that has met a failure of the target, and has put it in `err`: kills the target, and adds its
 * name and the end of its log to the error. Returns false. */
bool running_target_abandon(RunningTarget *side, Error *err);
/* The same for a target that is still alive, but would not serve a request. */
bool running_target_abandon_refusing(RunningTarget *side, Error *err);
/* Forgets a failure that the caller has dealt with. */
void running_target_clear_failure(RunningTarget *side);
