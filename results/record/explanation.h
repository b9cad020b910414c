/* What `tokpace explain` found. An Explanation owns everything that it points to. */
#pragma once

#include "results/record/finding.h"
#include "results/record/paired_profile.h"

/* The parts of a request's time. The overhead is in ms per request, and the others are in ms per token. */
typedef enum { COST_OVERHEAD, COST_PROMPT, COST_DECODE, COST_SAMPLING, COST_TRANSPORT, COST_COUNT } Cost;

typedef struct {
    double ms[COST_COUNT];        /* NaN if the part is not known */
    bool from_timers[COST_COUNT]; /* true if the engine timed the part, and false if it was inferred by
                                     varying the requests */
} Breakdown;

/* One difference between two targets. A side is NULL if that target lacks the thing. */
typedef struct {
    const char *kind; /* setting, build or library */
    char *name, *sides[2];
} Difference;

/* One load of a model that a log shows. Any text but `name` may be NULL. */
typedef struct {
    char *name;         /* as in "start 2, load 1" */
    const char *engine; /* not owned */
    char *version, *gpu, *placement;
    size_t requests;
    Strings codes; /* of the findings about it */
} TextRun;

/* The timings that a log gives for one request. An unknown figure is NaN. */
typedef struct {
    char *name; /* as in "load 1, request 3" */
    double load_ms, prompt_tokens, prompt_tps, tokens, gen_tps;
} TextFigures;

typedef struct {
    Strings targets; /* one or two targets, or a log's name and engine */
    Breakdown breakdowns[2];
    size_t breakdown_count;
    char *verdict; /* the sentence that sums up a comparison, or NULL */
    Difference *differences;
    size_t difference_count;
    PairedProfile profile;
    Strings experiments; /* a sentence for each thing that was tried */
    Findings findings;
    Strings ruled_out; /* the codes of the causes that were looked for and not found */
    char *machine;
    char *reproduce; /* the command that gives this explanation */

    /* The rest is only for a log or another text. */
    TextRun *runs;
    size_t run_count;
    TextFigures *figures;
    size_t figure_count;
    Strings hardware;     /* the GPUs and CPUs that it names */
    Strings stated_rates; /* the speeds in its prose, as they are written */
    Strings next_steps;   /* sentences */
} Explanation;

const char *cost_name(Cost cost);
/* Copies the texts, without secrets. */
void explanation_add_difference(Explanation *explanation, const char *kind, const char *name,
                                const char *base, const char *head);
void explanation_release(Explanation *explanation);
