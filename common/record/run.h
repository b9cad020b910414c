/* Everything that one command measured. The harness fills it in; the store and the reports read it.
 * A Run owns all that it points to, except `const` strings. */
#pragma once

#include "common/base/git.h"
#include "common/base/host.h"
#include "common/record/sample.h"
#include "common/record/verdict.h"

/* What was measured. Secrets are already removed. Any string but the first three may be NULL. */
typedef struct {
    char *label; /* as the user wrote it */
    char *name;  /* without its parameters */
    const char *kind;
    cJSON *params; /* as requested */
    char *build, *start;
    Revision revision;
    char *model, *model_hash;
    char *engine, *version;
    cJSON *settings; /* as the target reported them */
    char *log_path;
} Subject;

/* One metric over many samples: the median and its 95% interval. NaN where there is none. */
typedef struct {
    double value, low, high;
    size_t samples;
    const char *absent; /* why there is no value */
} Figure;

/* One subject's samples of one case. */
typedef struct {
    size_t subject;
    Sample *samples;
    size_t sample_count;
    Figure figures[METRIC_COUNT];
} Result;

/* One metric of one case, compared. */
typedef struct {
    Metric metric;
    bool gated;
    Slowdown slowdown;
    Verdict verdict;
    size_t pairs, blocks;
} Row;

enum { BASE, HEAD };

/* One case: a single result, or a base and a head with their rows. */
typedef struct {
    Case spec;
    Result results[2];
    size_t result_count;
    const char *pairing; /* NULL unless compared */
    Row rows[METRIC_COUNT];
    size_t row_count;
    bool complete; /* false if it was cut short; such a case is stored and not reported */
    double elapsed_s;
} Measurement;

typedef struct {
    const char *code;
    char *evidence;
    const char *remedy;
} Finding;

typedef struct {
    char id[37];
    const char *command;
    Timestamp started;
    Host host;
    char *suite, *suite_text;
    int64_t seed;
    double threshold_pct, budget_s;
    Subject *subjects;
    size_t subject_count;
    Measurement *measurements;
    size_t measurement_count;
    Finding *findings;
    size_t finding_count;
} Run;

/* Gives the run a random UUID, the time and this machine. */
void run_init(Run *run, const char *command);
void run_add_finding(Run *run, const char *code, const char *remedy, const char *evidence_format, ...)
    PRINTF_LIKE(4, 5);
/* Over the gated rows. With none, nothing is known. */
Verdict measurement_verdict(const Measurement *measurement);
Verdict run_verdict(const Run *run);
void run_release(Run *run);
