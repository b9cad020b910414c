#include "harness/explain/facts/contention.h"

#include "common/util/alloc.h"
#include "harness/explain/facts/timing.h"

enum { FAULTS_IN_WINDOW = 20 };
/* The kernel counts CPU time in ticks, so a shorter time is too coarse to judge. */
#define LEAST_CONTENTION_S 0.3
/* The busy threads must outnumber the CPUs by this factor, since a server's other threads add a little. */
#define LEAST_EXCESS 1.25

static void add_window(Contention *contention, const WindowSummary *window, const Host *host) {
    const MetricValue *values = window->values[PART_WHOLE];
    double seconds = ns_to_s(window->to_ns - window->from_ns), cpu_s = ns_to_s(window->usage.cpu_ns);
    contention->windows++;
    contention->seconds += seconds;
    contention->cpu_s += cpu_s;
    contention->queued_s += ns_to_s(MAX(window->usage.queued_ns, 0));
    contention->others_s +=
        known_or_zero(values[CHANNEL_HOST_CPU].value / 100 * (double)host->cpus * seconds - cpu_s);
    contention->stolen_s += known_or_zero(values[CHANNEL_STEAL].value) / 100 * seconds;
    contention->throttled_s += known_or_zero(values[CHANNEL_CGROUP_THROTTLED].value) / 100 * seconds;
    contention->paging_s += known_or_zero(values[CHANNEL_MEMORY_PRESSURE].value) / 100 * seconds;
    contention->major_faults += (size_t)MAX(window->usage.major_faults, 0);
    if (window->usage.major_faults >= FAULTS_IN_WINDOW)
        contention->faulting_windows++;
    contention->hides_gpu_throttle |= *window->devices && isnan(values[CHANNEL_GPU_THROTTLE].value);
    contention->gpu_throttle |= (unsigned)known_or_zero(values[CHANNEL_GPU_THROTTLE].value);
}

static void add_result(Contention *contention, const Result *result, const Host *host) {
    for (size_t i = 0; result && i < result->sample_count; i++)
        if (result->samples[i].window_summary && !result->samples[i].warmup)
            add_window(contention, result->samples[i].window_summary, host);
}

Contention contention_of(const Run *run, size_t target_index) {
    Contention contention = {0};
    for (size_t i = 0; i < run->measurement_count; i++)
        add_result(&contention, timed_result(&run->measurements[i], target_index), &run->host);
    return contention;
}

Contention contention_in(const Run *run, const Result *result) {
    Contention contention = {0};
    add_result(&contention, result, &run->host);
    return contention;
}

double contention_busy_threads(const Contention *contention) {
    return contention->cpu_s > 0 ? (contention->cpu_s + contention->queued_s) / contention->seconds : NAN;
}

bool contention_is_crowded(const Contention *contention, double cpus) {
    return contention->seconds >= LEAST_CONTENTION_S &&
           contention_busy_threads(contention) > LEAST_EXCESS * cpus;
}

bool contention_is_measured(const Contention *contention) {
    return contention->seconds >= LEAST_CONTENTION_S &&
           contention->cpu_s + contention->queued_s >= contention->seconds / 3;
}

bool contention_is_high(const Contention *contention) {
    return contention_is_measured(contention) && contention->others_s > 0.4 * contention->seconds &&
           contention->queued_s > 0.2 * contention->cpu_s;
}

double contention_running_fraction(const Contention *contention) {
    return contention->cpu_s > 0 ? contention->cpu_s / (contention->cpu_s + contention->queued_s) : 1;
}
