/* Simulated targets on a fake clock, for the real measuring loops to run on. There is one simulation at a
 * time. */
#pragma once

#include "harness/measure/comparison.h"

typedef struct {
    double load_ms, prompt_ms, token_ms, fill_ms;
    double cold_ms;                    /* added to the first request after a start */
    double start_noise, request_noise; /* standard deviations of the logarithm of speed */
    size_t cold_requests;              /* how many more than one are cold */
    double two_speeds;                 /* half of the starts are slower by this share */
    double exit_ms;
    size_t reads_at_most; /* prompt tokens; 0 for all */
    bool buffers, hangs;
    size_t stops_after; /* tokens; 0 for never */
    /* These pass on the wall clock, frozen or not. */
    double first_wait_ms, token_wait_ms;
    bool spinner;        /* a second thread is always busy */
    bool spins_in_waits; /* and so is the first */
    size_t stalls_every; /* requests, counted over all starts */
    double stall_ms;
    double stall_share,
        pause_share;   /* of requests, drawn at random: before the first token, and in the middle */
    size_t ages_after; /* requests to one start, after which it is slower by `ageing` */
    double ageing;
    const char *text;       /* of each token; NULL for words that follow from the prompt */
    double text_share;      /* of requests that get that text; 0 for all */
    size_t tokens_per_word; /* 0 for 1 */
    size_t layers,
        layers_beside; /* on the GPU, when it starts alone and when it starts second; fewer are slower */
    bool cannot_freeze;
    enum { SOUND, FAILS_WHEN_SLICED, FAILS_WHEN_THAWED, FAILS_BESIDE_ANOTHER, FAILS_WITH_AGE } fault;
} Script;

typedef struct {
    double prompt, token; /* factors on the script's times */
} Slowness;

typedef struct {
    int64_t now_ns;
    Rng rng;
    Run run;
    MeasureContext measuring;
    RunningTarget sides[2];
    double rows_elsewhere; /* gated rows that share the error, and are not simulated */
    size_t most_loaded;    /* targets at one time */
    int64_t suspends_ns;   /* when the harness is stopped for an hour; 0 for never */
    /* If set, the machine's noise in a request that is about to be sent. */
    Slowness (*noise)(size_t side, const Request *request);
} Simulation;

extern Simulation sim;

/* Begins a run of the cases in `names`, which has commas between them, and returns the first. */
Measurement *sim_prepare(const char *names, const Script *scripts, size_t count);
/* Guards the cases as `compare` does. */
void sim_guard(void);
/* Compares the two sides, and summarises and reviews each case. The rules' gated rows are counted here. */
bool sim_compare(ComparisonPolicy policy, Error *error);
/* Of the first case that has one. */
const MetricComparison *sim_row(Metric metric);
bool sim_left_unchecked(const char *words);
bool sim_found(const char *code);
