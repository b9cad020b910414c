/* One target under measurement: the poll loop, its deadlines, and the freezing. Times are read on the
 * target's clock as bytes arrive. An error names the target, and carries the end of its log. */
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
} Bench;

/* Set the first three fields, and zero the rest. */
typedef struct {
    Bench *bench;
    Target *target;
    size_t subject;
    bool running, frozen;
    bool served;  /* it has answered a request since the latest start */
    bool lingers; /* it is slow to exit, and is no longer waited for */
    size_t starts;
    int64_t load_ns; /* of the latest start */
} Side;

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
/* Runs one request and appends its sample to `result`. A frozen side is woken first. */
bool side_measure(Side *side, const Request *request, bool warmup, size_t block, Result *result, Error *err);
/* Keeps it from using the CPU until its next request, if its kind allows that. */
void side_freeze(Side *side);
/* Does nothing if it is not running. */
void side_stop(Side *side);
