/* What `explain` found. It owns all that it points to. */
#pragma once

#include "results/record/finding.h"

/* Where a request's time goes: the first in ms a request, and the others in ms a token. */
typedef enum { COST_OVERHEAD, COST_PROMPT, COST_DECODE, COST_SAMPLING, COST_TRANSPORT, COST_COUNT } Cost;

typedef struct {
    double ms[COST_COUNT]; /* NaN where it cannot be told */
    bool own[COST_COUNT];  /* from the engine's timers, and not from varying the request */
} Breakdown;

/* Something that two targets do not have in common. Either side may be NULL. */
typedef struct {
    const char *kind; /* setting, build, library or function */
    char *name, *sides[2];
} Difference;

typedef struct {
    Strings targets; /* one or two targets, or a log's name and engine */
    Breakdown breakdowns[2];
    size_t breakdown_count;
    char *verdict; /* the sentence of a comparison, or NULL */
    Difference *differences;
    size_t difference_count;
    Strings experiments; /* a sentence each */
    Findings findings;
    Strings ruled_out; /* codes */
    char *machine, *reproduce;
} Explanation;

const char *cost_name(Cost cost);
/* Copies the texts, without secrets. */
void explanation_add_difference(Explanation *explanation, const char *kind, const char *name,
                                const char *base, const char *head);
void explanation_release(Explanation *explanation);
