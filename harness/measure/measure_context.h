/* What all the targets of one run have in common while they are measured, and the numbering of its requests.
 */
#pragma once

#include "common/util/progress.h"
#include "harness/telemetry/telemetry.h"
#include "results/record/run.h"
#include "suites/workload/workload.h"

typedef struct {
    Run *run;
    const Prompts *prompts;
    double timeout_s;         /* how long a target may be silent; 0 for the defaults */
    const Progress *progress; /* may be NULL */
    size_t requests;          /* how many request numbers are taken, which is also the next number */
    size_t resumes; /* how often tokpace had been suspended (by Ctrl-Z, say) when the latest request ended */
    /* For the progress line of `run`, a step is one case on the targets that take turns. The caller may set
     * these. */
    size_t steps, finished_steps;
    double finished_s; /* what the finished steps took */
    /* The caller sets these three in order to collect telemetry. */
    Telemetry *telemetry;
    const struct RunningTarget *sides; /* one for each of the run's targets */
    bool requires_gpu;                 /* the user asked for the run to fail unless a GPU is seen at work */
} MeasureContext;

void measure_context_init(MeasureContext *measuring, Run *run, const Prompts *prompts, double timeout_s,
                          const Progress *progress);
/* Sets aside the request numbers for one sample, and returns the first. */
size_t measure_context_reserve(MeasureContext *measuring, const Case *spec);
/* Builds the request with that number. The caller releases it. */
Request measure_context_request(const MeasureContext *measuring, const Case *spec, size_t number);
