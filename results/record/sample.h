/* A sample: the raw record of one request, or of one round of requests under load. Every metric can be
 * computed again from the stored samples. */
#pragma once

#include "common/os/clock.h"
#include "results/record/case.h"
#include "results/record/reply_text.h"
#include "results/record/telemetry.h"

/* The tokens that came in one read. */
typedef struct {
    int64_t at_ns; /* since the request was sent; under load, since it was due to be sent */
    size_t tokens;
    size_t bytes; /* the length of their text, which is not stored */
} Arrival;

/* Flags that limit what a sample can be used for. Stores hold their sum, so the values must never change. */
enum {
    SAMPLE_UNSTREAMED = 1,     /* the reply came in one piece */
    SAMPLE_ESTIMATED = 2,      /* the token counts, or their division among the arrivals, are estimates */
    SAMPLE_OWN_TIMES = 4,      /* the arrivals are made up from the rates that the target reported */
    SAMPLE_CACHE_HIT = 8,      /* the prompt came from the server's cache, although it should not have */
    SAMPLE_CONTEXT_TIMED = 16, /* the target may have read the context again, while the clock ran */
    SAMPLE_NO_TOKENS = 32,     /* the reply had no token at all, and its one arrival is its end */
    /* What the server said of the model just before the request. With neither, it did not say. */
    SAMPLE_MODEL_LOADED = 64,
    SAMPLE_MODEL_UNLOADED = 128,
};

/* Whether a reply follows its request's schema, makes a well-formed call of one of its tools, or has sound
 * vectors. */
typedef enum { REPLY_UNCHECKED, REPLY_VALID, REPLY_MALFORMED } Validity;

/* The tokens that speculation proposed for a reply, and those that the model accepted. */
typedef struct {
    size_t proposed, accepted;
} Drafts;

enum { STEP_NAME_SIZE = 32 };

typedef struct Round Round;

typedef struct Sample {
    bool warmup;        /* the sample is not counted in any figure */
    bool suspended;     /* it became a warm-up because tokpace was suspended, as by Ctrl-Z, during its pair */
    bool sliced;        /* it took turns with the other side, and its clock ran only during its own turns */
    bool asks_logprobs; /* a warm-up that asked for log probabilities, which would slow a timed request */
    unsigned flags;
    size_t start;  /* which start of the target served it, counting from 0 */
    size_t block;  /* the samples of one block are not independent of each other */
    size_t prompt; /* the request's number, from which the run's seed gives the request again */
    Timestamp sent;
    size_t prompt_tokens, tokens; /* for embeddings, the tokens of all the inputs, and the vectors */
    size_t cached_tokens;         /* the tokens of the prompt that the target says it did not have to read */
    bool reports_cache;           /* the target gave that count, even if it is 0 */
    Validity validity;
    Drafts drafts;
    size_t images; /* in its prompt */
    Arrival *arrivals;
    size_t arrival_count;
    /* The requests that went just before this one, such as the earlier turns of a conversation. They ran
     * whole even if this one was sliced, and have only the fields of their replies. */
    struct Sample *earlier;
    size_t earlier_count;
    char step[STEP_NAME_SIZE];     /* the request's place among those, such as "turn 2"; or empty */
    int64_t load_ns;               /* how long that start took; negative if tokpace was suspended during it */
    int64_t first_request_ns;      /* how long the first request to that start took; 0 if it is not known */
    int64_t cpu_ns, cpu_window_ns; /* the target's CPU time, and the time in which it was used */
    int64_t rss_bytes;             /* the target's peak memory so far */
    int64_t private_bytes; /* its memory after the request, without mapped files; only in an endurance case */
    ReplyText output;
    /* For each token, [its text, {TEXT: LOG PROBABILITY} of the likeliest tokens there]; or NULL. */
    cJSON *logprobs;
    cJSON *phases_ns, *counters; /* the engine's own timers and counters, or NULL */
    /* NULL unless the case is under load. The sample then has one arrival, which holds all the round's tokens
     * and has the time of the last one. */
    Round *round;
    WindowSummary *window_summary; /* of a telemetry window that began with this sample; usually NULL */
} Sample;

/* One request of a round. */
typedef struct Attempt {
    int64_t due_ns;  /* when it was due to be sent, since the round began */
    int64_t late_ns; /* how much later it was really sent */
    Sample sample;
    bool ended;
    char *failure; /* NULL if it succeeded */
} Attempt;

struct Round {
    Attempt *attempts;
    size_t count, failed;
    double client_share; /* the share of one core that tokpace itself used during the round */
};

/* Tokens with the same time as the last arrival are added to that one. Returns the arrival. */
Arrival *sample_add_arrival(Sample *sample, int64_t at_ns, size_t tokens);
/* For a stream whose chunks were not tokens: makes the arrivals add up to `tokens`, which is at least 1,
 * going by the lengths of their texts. */
void sample_recount(Sample *sample, size_t tokens);
/* The number of tokens that made up the first `bytes` of the reply. */
double sample_tokens_for(const Sample *sample, size_t bytes);
/* The sample must have an arrival. */
MetricValue sample_metric(const Sample *sample, const Case *spec, Metric metric);
/* The metric as a cost, which is better when lower, in the metric's cost unit. NaN if it is absent. */
double sample_cost(const Sample *sample, const Case *spec, Metric metric);
/* A metric over the requests of all the rounds that are not warm-ups. It must not have an `of_sample`. */
MetricValue rounds_metric(const Sample *samples, size_t count, const Case *spec, Metric metric);
/* The requests that make up a sample: its earlier ones and then itself, or those of its round. Call it with
 * `index` from 0 until it returns NULL. A request that failed has no arrivals. */
const Sample *sample_request(const Sample *sample, size_t index);
/* Whether two counts differ by more than 2% and by more than one token, which may be a BOS token. A count of
 * 0 is unknown, and never differs. */
bool prompt_lengths_differ(size_t a, size_t b);
void sample_release(Sample *sample);
