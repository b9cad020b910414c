/* A case: one kind of request, and how much to measure it. */
#pragma once

#include "common/sampling/sampling.h"
#include "results/record/metric.h"
#include "results/record/threshold.h"

/* Above any model's context, and small enough that the prompt's text fits in memory. */
enum { CASE_MOST_TOKENS = 1 << 21 };

/* Many requests at once. One sample of such a case is a round of them. */
typedef struct {
    size_t concurrency; /* that are kept in flight */
    double rate;        /* or else how many come in a second, at random times */
    int64_t requests;   /* in a round, or in an endurance case; 0 for the default */
    double goal_ttft_s, goal_gap_s;
} Load;

/* An endurance case sends all of its requests to one start of each target. Its label says how many. */
typedef enum {
    ENDURANCE_NONE,
    ENDURANCE_COUNTED, /* ":endurance" takes its number of requests, and more while a row is in doubt */
    ENDURANCE_TIMED,   /* ":soak" goes on for its time */
} Endurance;

/* The one that a comparison adds to a suite that has none. */
#define USUAL_ENDURANCE_CASE "pp8+tg12:endurance"
/* With fewer, a stall in 2% of requests would too often not occur at all. */
enum { USUAL_ENDURANCE_REQUESTS = 300 };
/* This bounds memory. A soak that would send more spreads this many over its time. */
enum { MOST_ENDURANCE_REQUESTS = 50000 };

typedef struct {
    char name[96];
    size_t prompt_tokens, tokens, depth;
    bool has_prompt; /* false for tgN, whose one-token prompt says nothing of prompt speed */
    bool reconnects; /* each request to a server gets a new connection */
    Load load;
    Endurance endurance;
    Sampling sampling;
    MetricSet gate, report; /* the rows of a comparison that decide it, and those that are only shown */
    MetricSet guards;       /* rows that decide it too, though no suite names them */
    bool guards_only;       /* the rows of `gate` are only shown */
    Thresholds thresholds;
    int64_t warmup, min_samples, max_samples;
    double time_s;
} Case;

/* Sets the name, the token counts, the endurance and the concurrency or rate from
 * [ppN][+tgN][@dN|@cN|@rN][:LABEL], and leaves the other fields. */
bool case_set_name(Case *spec, const char *name, Error *err);
bool case_is_under_load(const Case *spec);
/* How many requests one sample takes. */
size_t case_requests(const Case *spec);
size_t case_endurance_requests(const Case *spec);
/* The metrics that are stored and reported for it, if only as absent. */
MetricSet case_metrics(const Case *spec);
/* What the case asks of a target, which is what keys a series. */
cJSON *case_params(const Case *spec);
/* Why the case cannot have this metric, or NULL if it can. */
const char *case_lacks(const Case *spec, Metric metric);
/* The gated metrics that the case can have. If there is none, that is the time of the whole request, except
 * in an endurance case, which its guards decide. */
MetricSet case_gate(const Case *spec);
/* Gates those of `metrics` that the case can have, at thresholds that suit them. One that the suite names
 * under `gate` or `report` is left as the suite has it. */
void case_add_guards(Case *spec, MetricSet metrics);
