/* The raw record of one request, or of a round of them, from which every metric can be computed again. */
#pragma once

#include "common/os/clock.h"
#include "results/record/case.h"
#include "results/record/reply_text.h"
#include "results/record/telemetry.h"

/* Tokens that came in one read. */
typedef struct {
    int64_t at_ns; /* since the request was sent, or was due */
    size_t tokens;
    size_t bytes; /* of their text; not stored */
} Arrival;

/* What limits the use of a sample. A set of them is stored as a number, so the values are a contract. */
enum {
    SAMPLE_UNSTREAMED = 1,
    SAMPLE_ESTIMATED = 2,      /* its token counts are, or how they divide among the arrivals */
    SAMPLE_OWN_TIMES = 4,      /* the arrivals are made from the target's own rates */
    SAMPLE_CACHE_HIT = 8,      /* the prompt was not read afresh */
    SAMPLE_CONTEXT_TIMED = 16, /* the context may have been read again with the prompt */
    SAMPLE_NO_TOKENS = 32,     /* the reply had no token at all, and its one arrival is its end */
};

typedef struct Round Round;

typedef struct {
    bool warmup;        /* it is not counted */
    bool suspended;     /* it became a warm-up because tokpace was suspended during its pair */
    bool sliced;        /* it ran in turns, and its times are on a clock that ran only in them */
    bool asks_logprobs; /* a warm-up that asked for log probabilities, which would slow a timed request */
    unsigned flags;
    size_t start;  /* which start of the target served it */
    size_t block;  /* samples of one block are not independent of each other */
    size_t prompt; /* with the run's seed, this number gives the request again */
    Timestamp sent;
    size_t prompt_tokens, tokens;
    size_t cached_tokens; /* those of the prompt that the target says it did not read */
    Arrival *arrivals;
    size_t arrival_count;
    int64_t load_ns;          /* of that start; negative if tokpace was suspended during it */
    int64_t first_request_ns; /* of that start; 0 if it is not known */
    int64_t cpu_ns, cpu_window_ns;
    int64_t rss_bytes;     /* the peak so far */
    int64_t private_bytes; /* in use after the request, without mapped files; only in an endurance case */
    ReplyText output;
    /* For each token, [its text, {TEXT: LOG PROBABILITY} of the likeliest tokens there]; or NULL. */
    cJSON *logprobs;
    cJSON *phases_ns, *counters; /* the engine's own, or NULL */
    /* Under load. The sample then has one arrival, with all the tokens, at the time of the last. */
    Round *round;
    WindowSummary *window_summary; /* of a window that began with it; NULL for most samples */
} Sample;

/* One request of a round. */
typedef struct {
    int64_t due_ns;  /* since the round began */
    int64_t late_ns; /* from then until it was sent */
    Sample sample;
    bool ended;
    char *failure; /* NULL if it succeeded */
} Attempt;

struct Round {
    Attempt *attempts;
    size_t count, failed;
    double client_share; /* of a core, that tokpace itself used */
};

/* Tokens with the same time as the last arrival join it. Returns the arrival. */
Arrival *sample_add_arrival(Sample *sample, int64_t at_ns, size_t tokens);
/* Makes the arrivals add up to `tokens`, which is at least 1, going by the lengths of their texts. */
void sample_recount(Sample *sample, size_t tokens);
/* How many tokens it took for the first `bytes` of its text. */
double sample_tokens_for(const Sample *sample, size_t bytes);
/* The sample must have an arrival. */
MetricValue sample_metric(const Sample *sample, const Case *spec, Metric metric);
/* The same as something to keep low, in the metric's cost unit. NaN if it is absent. */
double sample_cost(const Sample *sample, const Case *spec, Metric metric);
/* Over the requests of all the rounds that count. For a rate or a time of one request it is their median. */
MetricValue rounds_metric(const Sample *samples, size_t count, const Case *spec, Metric metric);
/* The requests that make up a sample, for `index` from 0 until it gives NULL: itself, or those of its round.
 * A failed one has no arrivals. */
const Sample *sample_request(const Sample *sample, size_t index);
/* By more than 2% and more than one token, which may be BOS. A count of 0 is unknown, and differs from none.
 */
bool prompt_lengths_differ(size_t a, size_t b);
void sample_release(Sample *sample);
