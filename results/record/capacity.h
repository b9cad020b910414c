/* The record of a search for the highest rate of requests at which a server meets its goals. Rates are in
 * requests a second. */
#pragma once

#include "common/formats/json.h"
#include "results/record/case.h"

typedef enum {
    RATE_UNSURE,
    RATE_MEETS,
    RATE_MISSES,       /* too few requests are within the goals */
    RATE_FALLS_BEHIND, /* the queue grows, so the goals would not hold for long */
    RATE_CLIENT_BOUND, /* it is not met, but tokpace itself may be to blame */
} RateVerdict;

/* One rate that was tried. Its figures are those of the steady parts of its rounds. */
typedef struct {
    double rate;
    RateVerdict verdict;
    bool is_final; /* more rounds would hardly change the verdict */
    size_t rounds;
    double within_goal_pct, low, high;
    double queue_growth_pct; /* how much longer a request takes for each 100 s that it comes later, in s */
    size_t measurement;      /* its index in the run */
} RateTrial;

typedef enum {
    SEARCH_UNFINISHED, /* it goes on, or was cut short by a failure or an interrupt */
    SEARCH_NARROW,     /* the bracket is as narrow as was asked */
    SEARCH_NOISY,      /* the rates within the bracket were proven neither way */
    SEARCH_OUT_OF_BUDGET,
    SEARCH_NO_RATE,      /* the goals are missed even when the server is nearly idle */
    SEARCH_CLIENT_BOUND, /* tokpace cannot send a rate that is high enough */
} SearchEnding;

typedef struct {
    size_t target_index;
    Case spec;             /* the requests and the goals, without a load */
    double attainment_pct; /* the share of the requests that must be within the goals */
    double precision_pct;  /* the width of a bracket that is narrow enough */
    RateTrial *trials;     /* in rising order of rate; the search owns them */
    size_t trial_count;
    size_t first_measurement; /* the index in the run of its first load, which is one request at a time */
    SearchEnding ending;
    double elapsed_s;
} Capacity;

const char *rate_verdict_name(RateVerdict verdict);
const char *search_ending_name(SearchEnding ending);
/* Adds an untried rate in its place. The pointer is valid until the next is added. */
RateTrial *capacity_add_trial(Capacity *capacity, double rate);
/* The highest rate that is proven to meet the goals, or NaN. */
double capacity_low(const Capacity *capacity);
/* The lowest rate that is proven not to, or NaN. */
double capacity_high(const Capacity *capacity);
/* The trials as an array, which the JSON report and the store both have. */
cJSON *capacity_trials_json(const Capacity *capacity);
void capacity_release(Capacity *capacity);
