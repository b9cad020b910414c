/* The settings of token sampling. A suite, the engine's command line and a request all use this struct. */
#pragma once

#include "common/formats/json.h"
#include "common/options/options.h"

typedef struct {
    double temperature; /* 0 is greedy */
    int64_t top_k;      /* 0 keeps the whole vocabulary */
    double top_p;
    double min_p;
    double repeat_penalty;
    int64_t repeat_last_n;
} Sampling;

/* Greedy, with every filter off. */
#define SAMPLING_DEFAULTS                                                                                    \
    { .top_p = 1, .repeat_penalty = 1, .repeat_last_n = 64 }

extern const Option SAMPLING_OPTIONS[];

/* Returns an object with the temperature, and with each other setting that differs from its default. */
cJSON *sampling_to_json(const Sampling *sampling);
/* Unknown keys are ignored. A NULL `object` gives the defaults. */
bool sampling_from_json(Sampling *sampling, const cJSON *object, Error *err);
