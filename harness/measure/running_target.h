/* One target under measurement: its starts, the poll loop with its deadlines, and the freezing. An error
 * names the target, carries the end of its log, and leaves it stopped. */
#pragma once

#include "common/os/progress.h"
#include "harness/target/target.h"
#include "harness/telemetry/telemetry.h"
#include "results/record/run.h"

/* What the sides of a run share. */
typedef struct {
    Run *run;
    const Prompts *prompts;
    size_t requests;  /* made so far, and so the next one's number */
    double timeout_s; /* 0 for the defaults */
    const Progress *progress;
    size_t resumes;       /* the clock's, when the latest request ended */
    Telemetry *telemetry; /* may be NULL */
    bool requires_gpu;
    const struct RunningTarget *sides; /* one for each subject; needed with telemetry */
} MeasureContext;

/* Set the first three fields, and zero the rest. */
typedef struct RunningTarget {
    MeasureContext *measuring;
    Target *target;
    size_t target_index;
    bool running, frozen;
    bool lingers;      /* it is slow to exit, and is no longer waited for */
    bool may_be_empty; /* a reply without tokens is a sample, for the comparison to judge, and no error */
    size_t starts;
    const cJSON *description; /* of the latest start, until the side is next used; may be NULL */
    int64_t ticked_ns, peak_read_ns;
    /* Of the latest start. They outlast a failure, to help explain it. */
    int64_t load_ns, first_request_ns;
    size_t served;
    bool load_suspended, was_frozen, failed;
    bool refused; /* it failed a request and lived, so no other way of measuring would help */
    bool sliced;  /* its latest request ran in turns */
} RunningTarget;

/* How long a target may be silent. */
typedef struct {
    const char *awaited;
    double limit_s;
    int64_t since_ns;
} Timeout;

/* Sets aside the numbers for one sample's requests, and returns the first. */
size_t measure_context_reserve(MeasureContext *measuring, const Case *spec);
/* The caller releases it. */
Request measure_context_request(const MeasureContext *measuring, const Case *spec, size_t number);
/* The case to warm up with after a restart. The usual single request shrinks to a few tokens, which is
 * enough once the target's files are in memory. A suite that asks for more gets them all, in full. */
Case case_for_rewarming(const Case *spec);
/* The short, greedy case in which log probabilities are asked for. */
Case case_for_logprobs(const Case *spec);
/* What a restart will cost, from the time that loading and the case's first warm-up took. */
double case_restart_s(const Case *spec, int64_t load_ns, int64_t warmup_ns);

int64_t running_target_now_ns(const RunningTarget *side);
/* Starts it unless it is running, and waits until it is ready. */
bool running_target_start(RunningTarget *side, Error *err);
/* For a kind with a Concurrency. It leaves the side thawed. */
bool running_target_prepare(RunningTarget *side, const Request *request, Error *err);
/* Gives the next event, or EVENT_NONE if there is none by `until_ns`. */
bool running_target_await(RunningTarget *side, Timeout timeout, int64_t until_ns, Event *event, Error *err);
/* Lets time pass between two requests. */
bool running_target_idle(RunningTarget *side, int64_t until_ns, Error *err);
/* For a failure in `err` that the target's kind has reported to the caller. Returns false. */
bool running_target_abandon(RunningTarget *side, Error *err);
/* Fails unless the target can take the case. */
bool running_target_check_case(const RunningTarget *side, const Case *spec, Error *err);
/* Keeps it from using the CPU, if its kind allows that. See Freezer for `settle`. */
void running_target_freeze(RunningTarget *side, bool settle);
void running_target_thaw(RunningTarget *side);
/* Does nothing if it is not running. */
void running_target_stop(RunningTarget *side);
