/* Simulated targets on a fake clock, on which the real measuring code runs in no time. There is one
 * simulation at a time, in the global `sim`. */
#pragma once

#include "harness/measure/comparison.h"

/* How a simulated target behaves. A field that is 0 has no effect, unless its comment says otherwise. */
typedef struct {
    double load_ms, prompt_ms, token_ms,
        fill_ms;                       /* work, which makes no progress while the target is frozen */
    double cold_ms;                    /* added to the first request after a start */
    double start_noise, request_noise; /* standard deviations of the logarithm of its speed */
    size_t cold_requests;              /* how many requests after the first also get `cold_ms` */
    double two_speeds;                 /* half of the starts, at random, are slower by this fraction */
    double exit_ms;                    /* how long it takes to exit when it is asked to */
    size_t reads_at_most;              /* tokens of the prompt */
    size_t stops_after;                /* tokens of the reply */
    /* Waits before the first token and before each later one. They pass even while the target is frozen. */
    double first_wait_ms, token_wait_ms;
    bool buffers; /* it sends the whole reply at once */
    bool hangs, cannot_freeze;
    bool spinner;        /* it has a second thread that is always busy */
    bool spins_in_waits; /* its working thread stays busy during the waits */
    size_t stalls_every; /* one request in this many stalls, counted over all starts */
    double stall_ms;
    /* The chances that a request stalls before its first token, and in the middle of its reply. */
    double stall_share, pause_share;
    size_t ages_after; /* after this many requests to one start, it is slower by the fraction `ageing` */
    double ageing;
    const char *text;       /* the text of every token, in place of ordinary words */
    double text_share;      /* the chance that a request gets that text; 0 means always */
    size_t tokens_per_word; /* 0 means 1 */
    /* Its layers on the GPU when it starts alone, and when it starts beside the other side. Fewer are slower.
     */
    size_t layers, layers_beside;
    enum { SOUND, FAILS_WHEN_SLICED, FAILS_WHEN_THAWED, FAILS_BESIDE_ANOTHER, FAILS_WITH_AGE } fault;
} Script;

typedef struct {
    double prompt, token; /* factors on the script's times */
} Slowness;

enum { SIM_MOST_TARGETS = 24 };

typedef struct {
    int64_t now_ns;
    Rng rng;
    Run run;
    MeasureContext measuring;
    RunningTarget sides[SIM_MOST_TARGETS];
    double rows_elsewhere; /* gated rows that take a part of alpha, but are not simulated */
    size_t most_loaded;    /* the most targets that were alive at one time */
    int64_t suspends_ns;   /* when tokpace is suspended for a long time; 0 for never */
    /* If set, this gives the machine's noise in a request that is about to be sent. */
    Slowness (*noise)(size_t side, const Request *request);
} Simulation;

extern Simulation sim;

/* Begins a run on `count` targets, one for each script. `names` lists its cases, with commas between them.
 * Returns the first case's measurement, which has results for the first two targets. */
Measurement *sim_prepare(const char *names, const Script *scripts, size_t count);
/* Adds guards to the cases, as `tokpace compare` does. */
void sim_guard(void);
/* Compares the two sides, and gives each case its figures and warnings. This sets the policy's `gated_rows`.
 */
bool sim_compare(ComparisonPolicy policy, Error *error);
/* The metric's row in the first case that has one. The test fails if no case does. */
const MetricComparison *sim_row(Metric metric);
/* Whether the run's list of what was not checked contains these words. */
bool sim_left_unchecked(const char *words);
/* Whether the run has a finding with this code. */
bool sim_found(const char *code);
