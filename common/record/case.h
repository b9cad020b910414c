/* A case: one kind of request, and how much to measure it. */
#pragma once

#include "common/record/metric.h"
#include "common/record/sampling.h"
#include "common/record/threshold.h"

/* Above any model's context, and small enough that the prompt's text fits in memory. */
enum { CASE_MOST_TOKENS = 1 << 21 };

typedef struct {
    char name[96];
    size_t prompt_tokens, tokens, depth;
    bool has_prompt; /* false for tgN, whose one-token prompt says nothing of prompt speed */
    Sampling sampling;
    MetricSet gate, report; /* the rows of a comparison that decide it, and those that are only shown */
    Thresholds thresholds;
    int64_t warmup, min_samples, max_samples;
    double time_s;
} Case;

/* Sets the name and the token counts from [ppN][+tgN][@dN][:LABEL], and leaves the other fields. */
bool case_set_name(Case *spec, const char *name, Error *err);
/* What the case asks of a target, which is what keys a series. */
cJSON *case_params(const Case *spec);
/* Why the case cannot have this metric, or NULL if it can. */
const char *case_lacks(const Case *spec, Metric metric);
/* The gated metrics that the case can have; if there is none, the time of the whole request. */
MetricSet case_gate(const Case *spec);
