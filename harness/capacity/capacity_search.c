#include "harness/capacity/capacity_search.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "common/util/alloc.h"
#include "harness/measure/measurement_warnings.h"
#include "harness/measure/telemetry_window.h"
#include "results/stats/summary/rate_search.h"
#include "suites/workload/workload.h"

enum { MOST_CONCURRENCY = 1024, FEWEST_SURVEY_REQUESTS = 4, MOST_ROUND_REQUESTS = 20000 };
/* The concurrency is doubled until that raises the throughput by less than this factor. */
#define LEAST_GAIN 1.15
/* The first rate is this fraction of that throughput, since random arrivals need some slack. */
#define FIRST_RATE_FRACTION 0.7
/* A round lasts at least as long as this many lone requests, so that most of it is a steady state. */
#define ROUND_IN_REQUESTS 10.0
/* A server that is busy for this fraction of the time is as good as idle. */
#define IDLE_FRACTION 0.05
#define LOWEST_RATE 0.001
#define HIGHEST_RATE 10000.0

typedef struct {
    Job *job;
    Capacity *capacity;
    RunningTarget *side;
    int64_t began_ns;
    double budget_s;
    size_t stretch; /* the factor by which the rounds have been lengthened */
    double lone_s;  /* the time of a request that has the server to itself */
} Search;

bool capacity_case(const Case *spec, const char *load, Case *loaded, Error *err) {
    int label = (int)strcspn(spec->name, ":");
    char *name = xprintf("%.*s%s%s", label, spec->name, load, spec->name + label);
    *loaded = *spec;
    bool ok = case_set_name(loaded, name, err);
    free(name);
    return ok;
}

static double seconds_since(const Search *search, int64_t since_ns) {
    return ns_to_s(running_target_now_ns(search->side) - since_ns);
}

static bool has_time_for(const Search *search, double more_s) {
    bool fits = seconds_since(search, search->began_ns) + more_s <= search->budget_s;
    if (!fits)
        search->capacity->ending = SEARCH_OUT_OF_BUDGET;
    return fits;
}

static Measurement *add_load(const Search *search, const char *tag, double number, size_t requests,
                             Error *err) {
    char load[32];
    snprintf(load, sizeof load, "%s%g", tag, number);
    Case spec;
    if (!capacity_case(&search->capacity->spec, load, &spec, err))
        return NULL;
    spec.load.requests = (int64_t)requests;
    spec.load.holds_rate = spec.load.rate > 0;
    return job_add_case(search->job, &spec, search->capacity->target_index, 1);
}

/* Gives NULL on failure. A round that a suspension of tokpace spoils is taken again. */
static const Sample *take_round(const Search *search, Measurement *measurement, bool warmup, Error *err) {
    MeasureContext *measuring = &search->job->measuring;
    const Case *spec = &measurement->spec;
    Result *result = measurement->results;
    for (;;) {
        progress_status(measuring->progress, "%s: round %zu of %s", spec->name, result->sample_count + 1,
                        measuring->run->targets[result->target_index].label);
        Sample sample = {.warmup = warmup, .prompt = measure_context_reserve(measuring, spec)};
        int64_t began_ns = running_target_now_ns(search->side);
        double lengthened_s = 0;
        if (!(warmup || result->sample_count
                  ? timed_request_whole(search->side, spec, sample, NULL, result, err)
                  : telemetry_window_request(search->side, spec, sample, NULL, result, &lengthened_s, err)))
            return NULL;
        measurement->elapsed_s += seconds_since(search, began_ns);
        if (!result->samples[result->sample_count - 1].suspended)
            return &result->samples[result->sample_count - 1];
    }
}

/* Keeps a number of requests in flight, and sets `*served` to those that succeeded in a second. The first
 * load also warms the server up, and gets a second round, since it can end the search. */
static const Result *survey_load(const Search *search, size_t concurrency, double *served, Error *err) {
    Measurement *measurement =
        add_load(search, "@c", (double)concurrency, MAX(2 * concurrency, FEWEST_SURVEY_REQUESTS), err);
    int64_t rounds = concurrency == 1 ? 2 : 1,
            warmups = concurrency == 1 ? MAX(search->capacity->spec.warmup, 1) : 0;
    for (int64_t taken = 0; measurement && taken < warmups + rounds; taken++)
        if (!take_round(search, measurement, taken < warmups, err))
            return NULL;
    if (!measurement || !job_save_case(search->job, measurement, err))
        return NULL;
    const Totals *totals = &measurement->results->totals;
    *served = (double)(totals->requests - totals->failed) / totals->total_s;
    return measurement->results;
}

/* Finds roughly how many requests the server can serve in a second. A fixed concurrency shows that in
 * seconds, where climbing from a low rate would take many long rounds. It may end the search. */
static bool survey(Search *search, double *throughput, Error *err) {
    for (size_t concurrency = 1; concurrency <= MOST_CONCURRENCY; concurrency *= 2) {
        double served = 0;
        const Result *result = survey_load(search, concurrency, &served, err);
        if (!result)
            return false;
        double within_goal_pct = result->figures[METRIC_WITHIN_GOAL_PCT].value;
        if (concurrency == 1) {
            *throughput = served;
            search->lone_s = result->totals.total_s / (double)result->totals.requests;
            if (within_goal_pct == 0)
                search->capacity->ending = SEARCH_NO_RATE;
        } else if (within_goal_pct < 50 || served < LEAST_GAIN * *throughput) {
            break;
        }
        *throughput = served;
        if (search->capacity->ending || !has_time_for(search, 0))
            break;
    }
    return true;
}

static size_t round_requests(const Search *search, double rate) {
    const Capacity *capacity = search->capacity;
    if (capacity->spec.load.requests)
        return search->stretch * (size_t)capacity->spec.load.requests;
    double round_s = fmax(capacity->spec.time_s, ROUND_IN_REQUESTS * search->lone_s);
    return search->stretch * MAX((size_t)fmin(ceil(rate * round_s), MOST_ROUND_REQUESTS),
                                 rate_fewest_requests(capacity->attainment_pct));
}

static bool try_rate(const Search *search, double rate, Error *err) {
    Capacity *capacity = search->capacity;
    size_t requests = round_requests(search, rate);
    /* One round proves nothing, so a rate is not begun without the time for two. */
    if (!has_time_for(search, 2 * (double)requests / rate))
        return true;
    Measurement *measurement = add_load(search, "@r", rate, requests, err);
    if (!measurement)
        return false;
    RateTrial *trial = capacity_add_trial(capacity, rate);
    trial->measurement = search->job->run.measurement_count - 1;
    SteadyPart parts[MOST_RATE_ROUNDS];
    do {
        const Sample *sample = take_round(search, measurement, false, err);
        if (!sample)
            return FAIL_IN(err, "case %s", measurement->spec.name);
        parts[trial->rounds++] = steady_part_of(sample->round, &measurement->spec);
        rate_judge(trial, parts, capacity->attainment_pct);
    } while (!trial->is_final && has_time_for(search, (double)requests / rate));
    if (trial->verdict != RATE_MEETS && client_load_of(measurement->results).is_bottleneck)
        trial->verdict = RATE_CLIENT_BOUND;
    return job_save_case(search->job, measurement, err);
}

/* Goes on with longer rounds, if the budget has room to decide a rate with them. */
static bool reopen(Search *search) {
    Capacity *capacity = search->capacity;
    double low = capacity_low(capacity);
    if (capacity->ending != SEARCH_NOISY || isnan(low))
        return false;
    size_t requests = ROUND_GROWTH * round_requests(search, low);
    if (requests > MOST_ROUND_REQUESTS || !has_time_for(search, FEWEST_RATE_ROUNDS * (double)requests / low))
        return false;
    search->stretch *= ROUND_GROWTH;
    rate_search_reopen(capacity);
    return true;
}

static bool try_rates(Search *search, double throughput, Error *err) {
    double lowest = fmin(fmax(rate_rounded(IDLE_FRACTION / search->lone_s), LOWEST_RATE), HIGHEST_RATE);
    double rate = fmin(fmax(rate_rounded(FIRST_RATE_FRACTION * throughput), lowest), HIGHEST_RATE);
    while (!search->capacity->ending) {
        if (!try_rate(search, rate, err))
            return false;
        if (!search->capacity->ending)
            rate = rate_search_next(search->capacity, lowest, HIGHEST_RATE);
        if (reopen(search))
            rate = rate_search_next(search->capacity, lowest, HIGHEST_RATE);
    }
    return true;
}

bool capacity_search(Job *job, Capacity *capacity, double budget_s, Error *err) {
    Search search = {job, capacity, &job->sides[capacity->target_index], .budget_s = budget_s, .stretch = 1};
    capacity->first_measurement = job->run.measurement_count;
    if (!running_target_start(search.side, err))
        return false;
    search.began_ns = running_target_now_ns(search.side);
    double throughput = 0;
    bool ok = survey(&search, &throughput, err) && (capacity->ending || try_rates(&search, throughput, err));
    capacity->elapsed_s = seconds_since(&search, search.began_ns);
    return ok;
}
