/* A case: one kind of request, how much to measure it, and which metrics decide a comparison of it. Suites
 * list cases by name, and suites/workload/workload.h turns a name into a Case. */
#pragma once

#include "common/sampling/sampling.h"
#include "results/record/metric.h"
#include "results/record/threshold.h"

/* This is above any model's context, and small enough that the prompt's text fits in memory. */
enum { CASE_MOST_TOKENS = 1 << 21 };

/* How a case under load sends its requests. One sample of such a case is a round of many requests. With
 * neither a concurrency nor a rate, the case sends one request at a time. */
typedef struct {
    size_t concurrency; /* the number of requests that are kept in flight */
    double rate;        /* or the mean number that are sent in a second, at random times */
    bool holds_rate;    /* the random times are scaled so that every round has exactly that rate */
    bool keeps_times;   /* or each is sent when its `due_ns` says, as in a replay */
    int64_t requests;   /* in one round, or in an endurance case; 0 for the default */
    /* A request is within the goal if its first token and its mean gap between tokens take no longer. */
    double goal_ttft_s, goal_gap_s;
} Load;

/* An endurance case sends all of its requests to one start of each target. Its label says how it ends. */
typedef enum {
    ENDURANCE_NONE,
    ENDURANCE_COUNTED, /* ":endurance" sends a number of requests, and more while a verdict is in doubt */
    ENDURANCE_TIMED,   /* ":soak" goes on for a length of time */
} Endurance;

/* The endurance case that a comparison adds to a suite that has none. */
#define USUAL_ENDURANCE_CASE "pp8+tg12:endurance"
/* With fewer requests, a stall in 2% of them would too often not occur at all. */
enum { USUAL_ENDURANCE_REQUESTS = 300 };
/* This bounds tokpace's memory. A soak that would send more spreads this many requests over its time. */
enum { MOST_ENDURANCE_REQUESTS = 50000 };

/* The file that a case replays, and how. Zero means not set. */
typedef struct {
    const char *path;
    double speed;
    int64_t sample, seed, block_tokens;
} ReplayKeys;

/* The suite keys that shape the work of the workloads other than fixed lengths. Each workload says which it
 * takes, and gives them defaults. Lengths are approximate, since they depend on the tokenizer. */
typedef struct {
    int64_t turns, conversations, tools;
    int64_t system_tokens, message_tokens, reply_tokens;
    int64_t max_depth;
    int64_t inputs, shortest_tokens;
    int64_t images, image_size;
    double pause_s;
    const char *other_model; /* the suite owns it */
    const char *schema;      /* JSON, which the suite owns */
    ReplayKeys replay;
} WorkKeys;

/* The least threshold of a guard case. */
#define GUARD_CASE_THRESHOLD_PCT 30.0

typedef struct Case {
    char name[96];
    const struct Workload *workload; /* writes the case's requests */
    size_t prompt_tokens;
    size_t tokens;   /* to generate */
    size_t depth;    /* the tokens of context that the target reads, untimed, before the prompt */
    bool has_prompt; /* false if the case says nothing about prompt speed, as with the one token of tgN */
    bool reconnects; /* each request to a server gets a new connection */
    WorkKeys work;
    const struct Replay *replay; /* the requests that it replays, which the suite owns; or NULL */
    /* These three are copied from the workload. */
    bool embeds;           /* the target answers with vectors, and generates nothing */
    const char *feature;   /* what the case tries beyond plain requests, such as "JSON schemas"; or NULL */
    MetricSet own_metrics; /* those with NEEDS_WORKLOAD that the case has */
    Load load;
    Endurance endurance;
    /* The label ":guard" makes a guard case. It looks only for large faults, so it is quick: it has a high
     * threshold, and uses one start of each side. It is skipped if the sides cannot serve it. */
    bool is_guard;
    Sampling sampling;

    MetricSet gate;   /* the metrics that decide a comparison */
    MetricSet report; /* the metrics that a comparison only shows */
    MetricSet guards; /* metrics that decide a comparison too, although no suite names them */
    bool guards_only; /* only the guards decide, and the metrics of `gate` are just shown */
    Thresholds thresholds;

    int64_t warmup, min_samples, max_samples;
    double time_s;
} Case;

bool case_is_under_load(const Case *spec);
/* The number of requests in one sample: 1, or those of a round. */
size_t case_requests(const Case *spec);
size_t case_endurance_requests(const Case *spec);
/* The metrics that are stored and reported for the case, if only as absent. */
MetricSet case_metrics(const Case *spec);
/* The reason why the case cannot have this metric, or NULL if it can. */
const char *case_lacks(const Case *spec, Metric metric);
/* The gated metrics that the case can have. If there are none, e2e_ms is gated instead, except in an
 * endurance case, which its guards decide. */
MetricSet case_gate(const Case *spec);
/* Makes guards of those of `metrics` that the case can have, with their default thresholds. A metric that the
 * suite names under `gate` or `report` is left as the suite has it. */
void case_add_guards(Case *spec, MetricSet metrics);
/* A copy of the case in which only these metrics decide a comparison. */
Case case_focused_on(const Case *spec, MetricSet metrics);
