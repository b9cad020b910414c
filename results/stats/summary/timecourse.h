/* One side's requests of an endurance case, in order of time, and the figures that follow from them. */
#pragma once

#include "results/record/run.h"
#include "results/stats/basic/interval.h"

/* A wait is a stall if it is longer than the usual wait both by this much and by 50%. */
#define STALL_FLOOR_MS 50.0
/* The fewest requests from which stalls and total time are judged, and the fewest for ageing and leaks. */
enum { FEWEST_ENDURANCE_REQUESTS = 60, FEWEST_TREND_REQUESTS = 140 };
/* The early and the late requests are each cut into this many batches, and the memory into this many steps.
 */
enum { AGE_BATCHES = 7, GROWTH_STEPS = 12 };

typedef struct {
    size_t count;
    size_t first_of_start; /* the index of the first request to the latest start */
    double *total_ms;
    double *ttft_stall_ms, *itl_stall_ms; /* how much longer than usual it stalled, or 0 */
    double *private_mb;
    bool streams; /* most requests have gaps between their tokens */
} Timecourse;

/* Collects the requests that are not warm-ups. Release the result afterwards. */
Timecourse timecourse_of(const Result *result);
const double *timecourse_stalls(const Timecourse *course, Metric metric);
/* The reason why the requests cannot give one of the ENDURANCE_METRICS, or NULL. */
const char *timecourse_lacks(const Timecourse *course, Metric metric);
/* The medians of `values` over batches of the latest start's early requests, and of its late ones. */
void timecourse_ages(const Timecourse *course, const double *values, double early[AGE_BATCHES],
                     double late[AGE_BATCHES]);
/* How much the memory grew from each stretch of the latest start's requests to the next. */
void timecourse_growth(const Timecourse *course, double steps_mb[GROWTH_STEPS]);
/* The growth that goes on through all the steps, as a leak does and a single allocation does not. Sorts the
 * steps. The lower bound is above 0 only if every step is. */
Interval steady_growth(double steps_mb[GROWTH_STEPS]);
MetricValue timecourse_metric(const Timecourse *course, Metric metric);
void timecourse_release(Timecourse *course);
