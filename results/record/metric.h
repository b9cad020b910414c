/* The metrics. Their names and definitions are a contract; see docs/measuring.md. */
#pragma once

#include "common/util/buf.h"

typedef enum {
    METRIC_PROMPT_TPS,
    METRIC_GEN_TPS,
    METRIC_TTFT_MS,
    METRIC_E2E_MS,
    METRIC_ITL_P50_MS,
    METRIC_ITL_P99_MS,
    METRIC_LOAD_MS,
    METRIC_RSS_MB,
    METRIC_CPU_UTIL_PCT,
    METRIC_TOTAL_TPS,
    METRIC_TTFT_P90_MS,
    METRIC_TTFT_P99_MS,
    METRIC_FAILED_PCT,
    METRIC_WITHIN_GOAL_PCT,
    METRIC_GPU_UTIL_PCT,
    METRIC_VRAM_MB,
    METRIC_GPU_POWER_W,
    METRIC_TOKENS_PER_JOULE,
    METRIC_FIRST_REQUEST_MS,
    METRIC_TTFT_STALL_MS,
    METRIC_ITL_STALL_MS,
    METRIC_E2E_MEAN_MS,
    METRIC_AGE_RATIO,
    METRIC_RSS_GROWTH_MB,
    METRIC_BROKEN_PCT,
    METRIC_KL_DIVERGENCE,
    METRIC_COUNT,
} Metric;

/* The value is the power that turns the metric into a cost. */
typedef enum { HIGHER_IS_BETTER = -1, NEITHER_IS_BETTER = 0, LOWER_IS_BETTER = 1 } Direction;

typedef struct {
    const char *name;
    const char *unit;
    const char *title; /* for a column heading, with the unit */
    Direction direction;
    const char *cost_unit; /* of a floor, and of what a slowdown adds */
    const char *spends;    /* what its cost is of; NULL for time */
} MetricInfo;

extern const MetricInfo METRICS[METRIC_COUNT];

/* A value, or NaN and the reason. */
typedef struct {
    double value;
    const char *absent;
} MetricValue;

typedef unsigned MetricSet;
#define METRIC_BIT(metric) (1U << (metric))
_Static_assert(METRIC_COUNT < 8 * sizeof(MetricSet), "a set needs a bit for each metric, and one for 'any'");

/* The times of a whole request and of its two phases, which slicing keeps. */
#define REQUEST_TIMINGS                                                                                      \
    (METRIC_BIT(METRIC_PROMPT_TPS) | METRIC_BIT(METRIC_GEN_TPS) | METRIC_BIT(METRIC_TTFT_MS) |               \
     METRIC_BIT(METRIC_E2E_MS))
#define GAP_PERCENTILES (METRIC_BIT(METRIC_ITL_P50_MS) | METRIC_BIT(METRIC_ITL_P99_MS))

/* Those that have one value for each start of a target. */
#define START_METRICS (METRIC_BIT(METRIC_LOAD_MS) | METRIC_BIT(METRIC_FIRST_REQUEST_MS))
/* Of the target's processes, and not of a request. */
#define PROCESS_METRICS (START_METRICS | METRIC_BIT(METRIC_RSS_MB) | METRIC_BIT(METRIC_CPU_UTIL_PCT))
#define TTFT_PERCENTILES (METRIC_BIT(METRIC_TTFT_P90_MS) | METRIC_BIT(METRIC_TTFT_P99_MS))
#define REQUEST_SHARES (METRIC_BIT(METRIC_FAILED_PCT) | METRIC_BIT(METRIC_WITHIN_GOAL_PCT))
#define GPU_METRICS                                                                                          \
    (METRIC_BIT(METRIC_GPU_UTIL_PCT) | METRIC_BIT(METRIC_VRAM_MB) | METRIC_BIT(METRIC_GPU_POWER_W) |         \
     METRIC_BIT(METRIC_TOKENS_PER_JOULE))
/* Those that only a case under load has. */
#define LOAD_METRICS (METRIC_BIT(METRIC_TOTAL_TPS) | TTFT_PERCENTILES | REQUEST_SHARES)
#define FOOTPRINT_METRICS (START_METRICS | METRIC_BIT(METRIC_RSS_MB) | METRIC_BIT(METRIC_VRAM_MB))
#define STALL_METRICS (METRIC_BIT(METRIC_TTFT_STALL_MS) | METRIC_BIT(METRIC_ITL_STALL_MS))
/* Those that only an endurance case has. Each comes from all of its requests together. */
#define ENDURANCE_METRICS                                                                                    \
    (STALL_METRICS | METRIC_BIT(METRIC_E2E_MEAN_MS) | METRIC_BIT(METRIC_AGE_RATIO) |                         \
     METRIC_BIT(METRIC_RSS_GROWTH_MB))
/* These judge head's replies against base's, so they are rows of a comparison and never one side's figures.
 */
#define OUTPUT_METRICS (METRIC_BIT(METRIC_BROKEN_PCT) | METRIC_BIT(METRIC_KL_DIVERGENCE))

bool metric_parse(const char *name, Metric *metric, Error *err);
/* The same, for a metric that can be slower. */
bool metric_parse_comparable(const char *name, Metric *metric, Error *err);
/* Adds those of repeated --metric options, each of which may list several. */
bool metric_parse_options(const Strings *typed, MetricSet *metrics, Error *err);
/* A value as something to keep low, in the metric's cost unit. */
double metric_cost(Metric metric, double value, double prompt_tokens);
