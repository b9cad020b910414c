#include "results/stats/summary/timecourse.h"

#include <math.h>
#include <string.h>

#include "common/util/alloc.h"

/* The usual wait is the median of a group of this many neighbouring requests, so it follows a slow drift. */
enum { NEIGHBOURS = 20 };
/* The early requests are a process's first 70, or its first tenth if that is more. */
enum { FEWEST_EARLY_REQUESTS = 70 };

static double median_of(const double *values, size_t count) {
    double *copy = xcalloc(count, sizeof *copy);
    memcpy(copy, values, count * sizeof *copy);
    double median = quantile_of(copy, count, 0.5);
    free(copy);
    return median;
}

/* Replaces each wait by its excess over the usual one if it is a stall, and otherwise by 0. */
static void keep_stalls(double *waits_ms, size_t count) {
    size_t groups = MAX(count / NEIGHBOURS, 1);
    for (size_t group = 0; count && group < groups; group++) {
        size_t first = group * count / groups, end = (group + 1) * count / groups;
        double usual_ms = median_of(waits_ms + first, end - first);
        for (double *wait = waits_ms + first; wait < waits_ms + end; wait++)
            *wait = *wait - usual_ms > fmax(STALL_FLOOR_MS, usual_ms / 2) ? *wait - usual_ms : 0;
    }
}

static double longest_gap_ms(const Sample *sample) {
    int64_t longest_ns = 0;
    for (size_t i = 1; i < sample->arrival_count; i++)
        longest_ns = MAX(longest_ns, sample->arrivals[i].at_ns - sample->arrivals[i - 1].at_ns);
    return ns_to_ms(longest_ns);
}

Timecourse timecourse_of(const Result *result) {
    size_t room = result->sample_count, streamed = 0, start = 0;
    Timecourse course = {.total_ms = xcalloc(room, sizeof(double)),
                         .ttft_stall_ms = xcalloc(room, sizeof(double)),
                         .itl_stall_ms = xcalloc(room, sizeof(double)),
                         .private_mb = xcalloc(room, sizeof(double))};
    for (const Sample *sample = result->samples; sample < result->samples + room; sample++) {
        if (sample->warmup)
            continue;
        size_t at = course.count++;
        course.first_of_start = sample->start == start ? course.first_of_start : at;
        start = sample->start;
        course.total_ms[at] = ns_to_ms(sample->arrivals[sample->arrival_count - 1].at_ns);
        course.ttft_stall_ms[at] = ns_to_ms(sample->arrivals->at_ns);
        course.itl_stall_ms[at] = longest_gap_ms(sample);
        course.private_mb[at] = (double)sample->private_bytes / 1e6;
        streamed += !(sample->flags & SAMPLE_UNSTREAMED);
    }
    course.streams = 2 * streamed > course.count;
    keep_stalls(course.ttft_stall_ms, course.count);
    keep_stalls(course.itl_stall_ms, course.count);
    return course;
}

const double *timecourse_stalls(const Timecourse *course, Metric metric) {
    return metric == METRIC_TTFT_STALL_MS ? course->ttft_stall_ms : course->itl_stall_ms;
}

const char *timecourse_lacks(const Timecourse *course, Metric metric) {
    bool is_trend = metric == METRIC_AGE_RATIO || metric == METRIC_RSS_GROWTH_MB;
    if (is_trend ? course->count - course->first_of_start < FEWEST_TREND_REQUESTS
                 : course->count < FEWEST_ENDURANCE_REQUESTS)
        return "too few requests fit in the time allowed";
    if (metric == METRIC_ITL_STALL_MS && !course->streams)
        return "the replies are not streamed";
    if (metric == METRIC_RSS_GROWTH_MB && course->private_mb[course->count - 1] <= 0)
        return "the target's memory cannot be read";
    return NULL;
}

static void batch_medians(const double *values, size_t count, double medians[AGE_BATCHES]) {
    for (size_t batch = 0; batch < AGE_BATCHES; batch++) {
        size_t first = batch * count / AGE_BATCHES;
        medians[batch] = median_of(values + first, (batch + 1) * count / AGE_BATCHES - first);
    }
}

void timecourse_ages(const Timecourse *course, const double *values, double early[AGE_BATCHES],
                     double late[AGE_BATCHES]) {
    size_t served = course->count - course->first_of_start, last_third = served / 3;
    batch_medians(values + course->first_of_start, MAX(FEWEST_EARLY_REQUESTS, served / 10), early);
    batch_medians(values + course->count - last_third, last_third, late);
}

/* The requests are cut into equal stretches. The first is left out, since buffers and caches fill during it.
 * Each other stretch counts with its lowest memory, so that garbage awaiting collection is not taken for a
 * leak. */
void timecourse_growth(const Timecourse *course, double steps_mb[GROWTH_STEPS]) {
    const size_t stretches = GROWTH_STEPS + 2, served = course->count - course->first_of_start;
    double before_mb = 0;
    for (size_t stretch = 1; stretch < stretches; stretch++) {
        double lowest_mb = INFINITY;
        for (size_t i = stretch * served / stretches; i < (stretch + 1) * served / stretches; i++)
            lowest_mb = fmin(lowest_mb, course->private_mb[course->first_of_start + i]);
        if (stretch > 1)
            steps_mb[stretch - 2] = lowest_mb - before_mb;
        before_mb = lowest_mb;
    }
}

Interval steady_growth(double steps_mb[GROWTH_STEPS]) {
    double net_mb = GROWTH_STEPS * estimate_mean(steps_mb, GROWTH_STEPS).mean,
           median_mb = quantile_of(steps_mb, GROWTH_STEPS, 0.5);
    /* The third largest of 12 steps lies above their true median 98 times in 100. */
    return (Interval){fmin(GROWTH_STEPS * median_mb, net_mb), GROWTH_STEPS * steps_mb[0],
                      fmin(GROWTH_STEPS * steps_mb[GROWTH_STEPS - 3], net_mb)};
}

MetricValue timecourse_metric(const Timecourse *course, Metric metric) {
    const char *lacks = timecourse_lacks(course, metric);
    if (lacks)
        return (MetricValue){NAN, lacks};
    if (metric == METRIC_AGE_RATIO) {
        double early[AGE_BATCHES], late[AGE_BATCHES];
        timecourse_ages(course, course->total_ms, early, late);
        return (MetricValue){estimate_mean(late, AGE_BATCHES).mean / estimate_mean(early, AGE_BATCHES).mean,
                             NULL};
    }
    if (metric == METRIC_RSS_GROWTH_MB) {
        double steps_mb[GROWTH_STEPS];
        timecourse_growth(course, steps_mb);
        return (MetricValue){fmax(steady_growth(steps_mb).estimate, 0), NULL};
    }
    const double *values =
        metric == METRIC_E2E_MEAN_MS ? course->total_ms : timecourse_stalls(course, metric);
    return (MetricValue){estimate_mean(values, course->count).mean, NULL};
}

void timecourse_release(Timecourse *course) {
    free(course->total_ms);
    free(course->ttft_stall_ms);
    free(course->itl_stall_ms);
    free(course->private_mb);
    *course = (Timecourse){0};
}
