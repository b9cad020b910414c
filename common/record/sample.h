/* The raw record of one request, from which every metric can be computed again. */
#pragma once

#include "common/base/clock.h"
#include "common/base/hash.h"
#include "common/record/case.h"

/* Tokens that came in one read. */
typedef struct {
    int64_t at_ns; /* since the request was sent */
    size_t tokens;
} Arrival;

typedef struct {
    bool warmup;    /* it is not counted */
    bool suspended; /* it became a warm-up because tokpace was suspended during its pair */
    bool sliced;    /* it ran in turns, and its times are on a clock that ran only in them */
    size_t start;   /* which start of the target served it */
    size_t block;   /* samples of one block are not independent of each other */
    size_t prompt;  /* with the run's seed, this number gives the request again */
    Timestamp sent;
    size_t prompt_tokens, tokens;
    Arrival *arrivals;
    size_t arrival_count;
    int64_t load_ns; /* of that start; negative if tokpace was suspended during it */
    int64_t cpu_ns, cpu_window_ns;
    int64_t rss_bytes;
    Hash output;
    cJSON *phases_ns; /* the engine's own timers, or NULL */
} Sample;

/* A value, or NaN and the reason. */
typedef struct {
    double value;
    const char *absent;
} Reading;

/* Tokens with the same time as the last arrival join it. */
void sample_add_arrival(Sample *sample, int64_t at_ns, size_t tokens);
/* The sample must have an arrival. */
Reading sample_metric(const Sample *sample, const Case *spec, Metric metric);
/* The same as something to keep low, in the metric's cost unit. NaN if it is absent. */
double sample_cost(const Sample *sample, const Case *spec, Metric metric);
/* By more than 2% and more than one token, which may be BOS. A count of 0 is unknown, and differs from none.
 */
bool prompt_lengths_differ(size_t a, size_t b);
void sample_release(Sample *sample);
