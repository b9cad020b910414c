/* The metrics that tokpace reports. Each is one row of METRICS in metric_table.c, beside the function that
 * computes it. Users rely on their names and definitions, which docs/measuring.md lists. */
#pragma once

#include <stdint.h>

#include "common/util/buf.h"

/* Stores hold a metric's name, never its number. */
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
    METRIC_GOODPUT_RPS,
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
    METRIC_CACHED_PCT,
    METRIC_TASK_MS,
    METRIC_CALLS_PARSED_PCT,
    METRIC_VALID_PCT,
    METRIC_SCHEMA_RATIO,
    METRIC_SCHEMA_FIRST_USE_MS,
    METRIC_DRAFT_ACCEPT_PCT,
    METRIC_TOKENS_PER_STEP,
    METRIC_INPUTS_PER_S,
    METRIC_INPUT_TPS,
    METRIC_IMAGE_MS,
    METRIC_IMAGE_TOKENS,
    METRIC_RELOADS,
    METRIC_RELOAD_MS,
    METRIC_COUNT,
} Metric;

/* A comparison works on costs, which are better when lower. The cost of a rate is its inverse, so a
 * direction's value is that exponent. A metric for which neither is better is shown, and cannot be gated. */
typedef enum { HIGHER_IS_BETTER = -1, NEITHER_IS_BETTER = 0, LOWER_IS_BETTER = 1 } Direction;

/* What one value of a metric is computed from. */
typedef enum {
    SCOPE_REQUEST,   /* the times and token counts of one request */
    SCOPE_ROUND,     /* a whole round of requests under load */
    SCOPE_PROCESS,   /* the target's processes, while they served one sample */
    SCOPE_START,     /* one start of the target */
    SCOPE_GPU,       /* the telemetry window that began with a sample */
    SCOPE_ENDURANCE, /* all the requests of an endurance case; see results/stats/summary/timecourse.h */
    SCOPE_REPLIES,   /* head's replies set against base's; see defects.h and divergence.h in results/stats */
} MetricScope;

/* The properties that a metric can have, as bits. A new metric is measured correctly with none of them,
 * apart from the NEEDS_ bits that apply. */
enum {
    /* A case that lacks what a metric needs does not have the metric. */
    NEEDS_PROMPT = 1 << 0,     /* a case with ppN in its name, and not under load */
    NEEDS_TWO_TOKENS = 1 << 1, /* at least two generated tokens */
    NEEDS_LOAD = 1 << 2,       /* many requests at once */
    NEEDS_NO_LOAD = 1 << 3,    /* one request at a time */
    /* It stays true when the two sides take turns within a request. Gating a request's metric without this
     * bit makes a comparison alternate whole requests, which is noisier. */
    SURVIVES_SLICING = 1 << 4,
    /* A target that reports only its own rates, such as llama-bench, still gives it. */
    GIVEN_BY_OWN_RATES = 1 << 5,
    GIVEN_WITHOUT_STREAM = 1 << 6, /* a reply that comes in one piece still gives it */
    /* It depends on token counts, so it is shown with a '~' when those are estimated. */
    USES_TOKEN_COUNTS = 1 << 7,
    /* Its cost is a time for each token. If head splits the same text into more tokens than base does, head's
     * cost is scaled up to match. */
    COST_IS_PER_TOKEN = 1 << 8,
    /* Under load, its figure comes from the requests of all the rounds together. That suits a percentile or a
     * percentage, for which one round has too few requests. */
    POOLS_ROUNDS = 1 << 9,
    /* A bare --floor, which names no metric, applies to it. That suits the time of a request or of a start,
     * but a floor of 2 ms on each token's time would hide a large slowdown. */
    TAKES_GENERAL_FLOOR = 1 << 10,
    NEEDS_WORKLOAD = 1 << 11, /* only a workload that lists it among its `metrics` has it */
    /* Its figure is a mean, and not a median. That suits a percentage, which is often 0 or 100 for one
       request. */
    TAKES_MEAN = 1 << 12,
    SUMS_ROUND = 1 << 13, /* under load, `of_request` gets the whole round, and not each of its requests */
    COST_IS_REMAINDER = 1 << 14, /* it is a percentage, and its cost is what it lacks of 100 */
};

/* A metric's value, or NaN and the reason why there is none. */
typedef struct {
    double value;
    const char *absent;
} MetricValue;

struct Attempt;
struct Case;
struct Sample;
struct Tally;

typedef struct {
    const char *name;
    const char *unit;
    const char *title; /* a column heading, with the unit */
    Direction direction;
    MetricScope scope;
    unsigned traits;
    const char *plain_name; /* what reports call it: a singular noun, as in "first token" */
    const char *cost_unit;  /* the unit of a floor, and of what a slowdown adds */
    const char *spends;     /* the resource that the cost measures, such as "memory"; NULL for time */

    /* A metric has one of the next three functions, unless its scope is SCOPE_ENDURANCE or SCOPE_REPLIES. */
    /* For SCOPE_REQUEST. Adds one request's value, or several, to the tally, and returns NULL; or returns the
     * reason why this request has none. The metric is the `quantile` of the tally, which under load holds the
     * values of a whole round. */
    const char *(*of_request)(const struct Sample *request, struct Tally *tally);
    /* For a number of a round's requests: whether this request counts. With POOLS_ROUNDS the metric is their
     * percentage, and otherwise their number in a second. */
    bool (*counts)(const struct Attempt *attempt, const struct Case *spec);
    /* For any other metric. */
    MetricValue (*of_sample)(const struct Sample *sample);
    double quantile; /* up to 1, which is the maximum; 0 stands for the median */

    /* Turns a value into the cost unit. With NULL, the cost is the value itself if lower is better, and
     * otherwise the milliseconds for each thing that the rate counts. */
    double (*cost)(double value, double prompt_tokens);
    /* A lower value is compared as this one, since a zero has no logarithm and would drop out. */
    double least_compared;

    /* For a guard, which a comparison gates although no suite names it. docs/gate.md explains the sizes. */
    struct {
        const char *checks;     /* its name in the list of what was not checked, as in "load time" */
        double pct, floor;      /* its default threshold, and its default floor in the cost unit */
        bool ignores_threshold; /* a bare --threshold, which names no metric, does not apply to it */
    } guard;
} MetricInfo;

extern const MetricInfo METRICS[METRIC_COUNT];

typedef uint64_t MetricSet;
#define METRIC_BIT(metric) (UINT64_C(1) << (metric))
_Static_assert(METRIC_COUNT < 8 * sizeof(MetricSet), "a set needs a bit for each metric, and one for 'any'");

MetricSet metrics_of_scope(MetricScope scope) __attribute__((const));
/* The metrics that have any of these traits. */
MetricSet metrics_with(unsigned traits) __attribute__((const));

/* The times of a whole request and of its two phases. */
#define REQUEST_TIMINGS metrics_with(SURVIVES_SLICING)
/* The metrics of a single request that slicing would distort. */
#define WHOLE_REQUEST_METRICS (metrics_of_scope(SCOPE_REQUEST) & ~metrics_with(SURVIVES_SLICING | NEEDS_LOAD))
/* The metrics of a request's generation phase, which need a stream of tokens. */
#define STREAM_METRICS (metrics_of_scope(SCOPE_REQUEST) & metrics_with(NEEDS_TWO_TOKENS))
#define LOAD_METRICS metrics_with(NEEDS_LOAD)
#define START_METRICS metrics_of_scope(SCOPE_START)
#define PROCESS_METRICS (START_METRICS | metrics_of_scope(SCOPE_PROCESS))
#define GPU_METRICS metrics_of_scope(SCOPE_GPU)
#define ENDURANCE_METRICS metrics_of_scope(SCOPE_ENDURANCE)
/* These are rows of a comparison, and never one side's figures. */
#define OUTPUT_METRICS metrics_of_scope(SCOPE_REPLIES)

#define GAP_PERCENTILES (METRIC_BIT(METRIC_ITL_P50_MS) | METRIC_BIT(METRIC_ITL_P99_MS))
#define TTFT_PERCENTILES (METRIC_BIT(METRIC_TTFT_P90_MS) | METRIC_BIT(METRIC_TTFT_P99_MS))
#define REQUEST_SHARES (metrics_of_scope(SCOPE_ROUND) & metrics_with(POOLS_ROUNDS))
#define FOOTPRINT_METRICS (START_METRICS | METRIC_BIT(METRIC_RSS_MB) | METRIC_BIT(METRIC_VRAM_MB))
#define STALL_METRICS (METRIC_BIT(METRIC_TTFT_STALL_MS) | METRIC_BIT(METRIC_ITL_STALL_MS))

/* The set must not be empty. */
static inline Metric metrics_first(MetricSet metrics) {
    return (Metric)__builtin_ctzll(metrics);
}

static inline bool metric_has(Metric metric, unsigned traits) {
    return METRICS[metric].traits & traits;
}

bool metric_parse(const char *name, Metric *metric, Error *err);
/* METRIC_COUNT if no metric has exactly this name, which may be NULL. */
Metric metric_named(const char *name);
/* As metric_parse, but refuses a metric for which neither direction is better. */
bool metric_parse_comparable(const char *name, Metric *metric, Error *err);
/* Adds the metrics of repeated --metric options, each of which may list several. */
bool metric_parse_options(const Strings *typed, MetricSet *metrics, Error *err);
/* Turns a value into a cost, in the metric's cost unit. */
double metric_cost(Metric metric, double value, double prompt_tokens);
/* The value whose cost is `slowdown_pct` percent more than that of `value`. */
double metric_value_after(Metric metric, double value, double slowdown_pct);
/* Whether a slowdown is the ratio of the costs of these two values, base's and head's. It is not for a count
 * or a mean of percentages, for what is added to another cost, as stalls are, or for a value next to 0. */
bool metric_changes_by_ratio(Metric metric, const double values[2]);
/* A slowdown is estimated from pairs, and each side's value from that side alone, so noise can set the two at
 * odds. This keeps base's value, and moves head's to where the slowdown puts it. Counts stay as they are.
 * `base_cost` is what the slowdown is a percentage of. It may be NaN, and so may either value. */
void metric_align_values(Metric metric, double slowdown_pct, double base_cost, double values[2]);
