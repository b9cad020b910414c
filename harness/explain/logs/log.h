/* Reads an engine's log, or a bug report that has logs pasted into it.
 *
 * A text may hold several runs, of several people and machines. A start is one process of an engine. A run is
 * one load of a model within a start, with the requests that follow it. Each run has facts of its own. */
#pragma once

#include "harness/explain/logs/log_pattern.h"

/* The timings of one request, or one of a server's reports of its throughput. An unknown figure is NaN. */
typedef struct {
    double total_ms, load_ms;
    double prompt_tokens, prompt_tps;
    double tokens, gen_tps;
} LogRequest;

typedef struct {
    Facts facts;
    size_t start, load; /* counted from 1; `load` is counted within the start */
    bool shows_load;    /* it says where the model went */
    LogRequest *requests;
    size_t request_count;
} LogRun;

/* Owns everything but `engine`. */
typedef struct {
    const Preset *engine; /* of the first run; never NULL */
    bool recognised;      /* false if the engine is unknown, or only mentioned */
    bool complete; /* false if the text is so large that only its latest lines of each kind were read */
    LogRun *runs;  /* in the order of the text; there is at least one */
    size_t run_count;
    Strings hardware; /* the GPUs and CPUs that the text names */
    Strings rates;    /* if no run has a request, the speeds that the prose gives, as in "12 tok/s" */
} LogText;

/* Any bytes can be read. */
void log_text_read(LogText *log, const char *bytes, size_t size);
void log_text_release(LogText *log);

/* For the log of a running target. Sets the facts and settings of the last load, and the engine unless that
 * is known already. */
void log_read_facts(Facts *facts, const char *bytes, size_t size);
