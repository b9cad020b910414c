/* One target under measurement: its starts, the poll loop with its deadlines, and the freezing. An error
 * names the target, carries the end of its log, and leaves it stopped. */
#pragma once

#include "common/base/progress.h"
#include "common/record/run.h"
#include "harness/target/target.h"

/* What the sides of a run share. */
typedef struct {
    Run *run;
    const Prompts *prompts;
    size_t requests;  /* made so far, and so the next one's number */
    double timeout_s; /* 0 for the defaults */
    const Progress *progress;
    size_t resumes; /* the clock's, when the latest request ended */
} Bench;

/* Set the first three fields, and zero the rest. */
typedef struct {
    Bench *bench;
    Target *target;
    size_t subject;
    bool running, frozen;
    bool lingers; /* it is slow to exit, and is no longer waited for */
    size_t starts;
    int64_t ticked_ns, peak_read_ns;
    /* Of the latest start. They outlast a failure, to help explain it. */
    int64_t load_ns;
    size_t served;
    bool load_suspended, was_frozen, failed;
    bool sliced; /* its latest request ran in turns */
} Side;

/* How long a target may be silent. */
typedef struct {
    const char *awaited;
    double default_s; /* which --timeout replaces */
    int64_t since_ns;
} Patience;

/* The run's next request, which the caller releases. */
Request bench_request(Bench *bench, const Case *spec);
/* The case to warm up with after a restart. The usual single request shrinks to a few tokens, which is
 * enough once the target's files are in memory. A suite that asks for more gets them all, in full. */
Case case_for_rewarming(const Case *spec);
/* What a restart will cost, from the time that loading and the case's first warm-up took. */
double case_restart_s(const Case *spec, int64_t load_ns, int64_t warmup_ns);

int64_t side_now_ns(const Side *side);
/* Starts it unless it is running, and waits until it is ready. */
bool side_start(Side *side, Error *err);
/* Gives the next event, or EVENT_NONE if there is none by `until_ns`. */
bool side_await(Side *side, Patience patience, int64_t until_ns, Event *event, Error *err);
/* For a failure in `err` that the target's kind has reported to the caller. Returns false. */
bool side_abandon(Side *side, Error *err);
/* Keeps it from using the CPU, if its kind allows that. See Freezer for `settle`. */
void side_freeze(Side *side, bool settle);
void side_thaw(Side *side);
/* Does nothing if it is not running. */
void side_stop(Side *side);
