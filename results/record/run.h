/* Everything that one command measured. The harness fills it in; the store and the reports read it.
 * A Run owns all that it points to, except `const` strings. */
#pragma once

#include "common/git/git.h"
#include "common/os/host.h"
#include "results/record/finding.h"
#include "results/record/paired_profile.h"
#include "results/record/pairing.h"
#include "results/record/sample.h"
#include "results/record/verdict.h"

/* The description of one measured target. Secrets are already removed from it. Any string but the first three
 * may be NULL. */
typedef struct {
    char *label; /* as the user wrote it */
    char *name;  /* the label without its parameters */
    const char *kind;
    cJSON *params;       /* the parameters that the user asked for */
    char *build, *start; /* its commands */
    Revision revision;
    char *model, *model_hash;
    char *engine, *version;
    cJSON *settings; /* as the target reported them */
    char *log_path;
    /* Why tokpace cannot freeze or watch its processes, as in "is a URL"; or NULL. */
    const char *detached;
} TargetInfo;

static inline bool target_info_is_url(const TargetInfo *info) {
    return info->detached && !info->start;
}

/* One metric over many samples: the median and its 95% interval. NaN where there is none. */
typedef struct {
    double value, low, high;
    size_t samples;
    const char *absent; /* why there is no value */
    bool estimated;     /* it rests on estimated token counts */
} Estimate;

/* Totals over all counted requests, sliced or whole. They show a stall that a median would hide. */
typedef struct {
    size_t samples, requests, failed, stalled;
    double total_s, median_ms, longest_ms;
    double stalled_s; /* the time that the stalled requests took beyond the median */
} Totals;

/* One target's samples of one case, and the figures that follow from them. */
typedef struct {
    size_t target_index;
    Sample *samples;
    size_t sample_count;
    Estimate figures[METRIC_COUNT];
    Estimate ratios[METRIC_COUNT]; /* to the first target's, if the targets took turns; else zeroed */
    unsigned flags;                /* every flag that a counted sample has */
    Totals totals;
    WindowSummary *window_summary; /* the medians of its samples' windows, or NULL */
} Result;

/* What comparing a target with itself shows of one row, in percent. NaN where it is not known. */
typedef struct {
    double request_pct, pair_pct, start_pct; /* standard deviations of a request, a ratio and a start */
    double findable_pct;                     /* the smallest slowdown that the budget finds 9 times in 10 */
    double threshold_pct;                    /* the smallest threshold that gives "same" 19 times in 20 */
} Noise;

/* One row of a comparison: head against base, for one metric of one case. */
typedef struct {
    Metric metric;
    Verdict verdict;
    bool gated;
    bool has_levels; /* the sides' figures would misstate this row, and `levels` is shown in their place */
    Slowdown slowdown;
    size_t pairs, blocks;
    double threshold_pct;  /* the threshold, or the floor as a percentage if that is higher */
    double base_cost;      /* the geometric mean of base's costs, in the metric's cost unit */
    double spread;         /* the standard deviation of a block's log ratio */
    double more_s;         /* if it is unsure, how much longer a verdict would take; may be infinite */
    Noise noise;           /* set only by `calibrate` */
    double levels[2];      /* base's and head's values, if `has_levels` */
    const char *unchecked; /* why this guard could not be checked, or NULL */
} MetricComparison;

enum { BASE, HEAD };

static inline const char *side_name(size_t side) {
    return side == BASE ? "base" : "head";
}

/* How a case was compared. The verdicts can be computed again from this, the samples and the thresholds. */
typedef struct {
    Pairing pairing;
    char reason[320];   /* why that pairing was chosen */
    size_t analyses;    /* the most interim analyses, one a block, that the test allows for; 0 at first */
    bool out_of_budget; /* the budget ran out, so the latest analysis was the final one */
    bool one_start;     /* all the blocks used the same start of each target */
    bool overtime;      /* it went on past its budget, since a large slowdown was not ruled out */
    bool versions;      /* the sides are two versions of one target */
    bool alike;         /* the sides are versions, or one engine and model, so their replies should match */
    /* A wait, such as a sleep, goes on while its side is frozen, so slicing does not count all of it. For the
     * prompt and for generation, this is the share of time by which that has favoured head, or base if it is
     * negative. A sliced row's interval is widened by as much. */
    double wait_bias[2];
    double spent_s; /* how much of the case's budget is used */
    double block_s; /* how long one block takes, including a restart */
} Method;

/* One case: a single result, or a base and a head with their rows. */
typedef struct {
    Case spec;
    Result results[2];
    size_t result_count;
    Method method; /* zeroed unless compared */
    MetricComparison rows[METRIC_COUNT];
    size_t row_count;
    bool interleaved; /* a single result that was measured in turns with the other targets */
    bool complete;    /* false if it was cut short; such a case is stored and not reported */
    double elapsed_s;
    /* Why a target cannot serve the case, or empty. The case is then skipped and not complete, unless only
     * head cannot serve it, which is a verdict of "broken". */
    char lack[400];
} Measurement;

static inline bool measurement_is_skipped(const Measurement *measurement) {
    return *measurement->lack && !measurement->complete;
}

typedef enum { RUN_FIGURES, RUN_COMPARISON, RUN_CALIBRATION } RunKind;

typedef struct {
    char id[37];
    RunKind kind;
    const char *command;
    Timestamp started;
    int64_t started_ns;
    Timeline timeline; /* the sensors, and their readings that are not stored yet */
    Host host;
    char *suite, *suite_text;
    int64_t seed;
    double threshold_pct, budget_s;
    TargetInfo *targets;
    size_t target_count;
    Measurement *measurements;
    size_t measurement_count;
    Findings findings;
    PairedProfile profile; /* taken after the verdict; zeroed if there is none */
    Strings unchecked;     /* what was skipped or could not be checked, each as "WHAT, since WHY" */
} Run;

/* Gives the run a random UUID, the time and this machine. */
void run_init(Run *run, const char *command);
/* Adds a warning about the measurement itself. */
void run_add_finding(Run *run, const char *code, const char *remedy, const char *evidence_format, ...)
    PRINTF_LIKE(4, 5);
/* A guard that has no values gets no line in a table. It is named in the list of what was not checked. */
static inline bool row_is_shown(const MetricComparison *row) {
    return row->gated || row->pairs;
}

/* Whether the row is gated, and leaves open a slowdown of LARGE_SLOWDOWN_PCT or more. */
bool row_could_be_large(const MetricComparison *row);
/* The budget that should give an unsure row a verdict. It is infinite if that would take more than a day. */
double row_needed_budget_s(const Run *run, const Measurement *measurement, const MetricComparison *row);
/* NULL if the case has no row for the metric. */
const MetricComparison *measurement_row(const Measurement *measurement, Metric metric);
/* The worst verdict of the gated rows, or unsure if there are none. */
Verdict measurement_verdict(const Measurement *measurement);
/* The worst verdict of the cases that were not skipped. It is unsure if none that the user asked for is left.
 */
Verdict run_verdict(const Run *run);
/* Marks the case as one that `who` cannot serve, and lists it as not checked. */
void run_skip_case(Run *run, Measurement *measurement, const char *who, const char *reason);
/* Lists the case as not checked. */
void run_add_unchecked_case(Run *run, const Case *spec, const char *reason);
bool run_has_skipped_case(const Run *run);
/* Whether any case is complete. */
bool run_has_results(const Run *run);
/* Frees the measurements from the index `first` on. */
void run_drop_measurements(Run *run, size_t first);
void run_release(Run *run);
