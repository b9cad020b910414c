/* The history of a project's speed: series of figures over its versions, and the points at which they
 * changed. A History owns all that it points to. Its texts are kept once each, so equal texts have equal
 * addresses. */
#pragma once

#include "common/os/clock.h"
#include "common/util/string_table.h"
#include "results/record/threshold.h"
#include "results/record/verdict.h"

/* What is known of a commit of the branch, or of a fetched version. Any text may be NULL. */
typedef struct {
    const char *subject, *tag, *date;
} Version;

/* Where points come from: one target of one run. Any text but `run` and `target` may be NULL. */
typedef struct {
    const char *run, *started, *suite;
    const char *target; /* NAME[,key=value...] */
    const char *version, *engine_version;
    const char *model, *model_key, *machine, *machine_key, *driver;
    bool imported;
    bool dirty; /* the work tree had uncommitted changes */
    /* The index of its version in the history's `ids`. A source whose version is not there comes after all
     * the versions, in order of time. */
    size_t place;
} RunSource;

typedef struct {
    /* In a tracked series, the value is the ratio to the reference, scaled to the latest
     * machine's figures. */
    double value;
    float low, high; /* the value's 95% interval */
    float measured;  /* the figure on the machine that measured it */
    uint32_t source; /* an index into the history's sources */
} SeriesPoint;

/* The first two are changes of the code. The others are changes in how it was measured. */
typedef enum {
    CAUSE_COMMIT, /* an abrupt step */
    CAUSE_DRIFT,  /* gradual movement */
    CAUSE_MACHINE,
    CAUSE_DRIVER,
    CAUSE_MODEL,
    CAUSE_REFERENCE, /* a tracked series began again, with ratios to another build */
} ChangeCause;

/* What is to be done about a change. Only an open one is a regression that nobody has dealt with. */
typedef enum {
    CHANGE_OPEN,
    CHANGE_FIXED,    /* later gains took it back */
    CHANGE_ACCEPTED, /* by a user's mark */
    CHANGE_NOISE,    /* by a user's mark */
    CHANGE_SMALL,    /* under the threshold */
    CHANGE_GAIN,     /* for the better */
    CHANGE_DOUBTFUL, /* it would be open, but noise that wanders could have made it */
    CHANGE_REFUTED,  /* a paired comparison across it did not show it */
} ChangeStatus;

/* What the stored comparisons across a change say of it. */
typedef enum {
    CHECK_NONE,      /* there is none */
    CHECK_UNSURE,    /* they were too noisy to tell */
    CHECK_CONFIRMED, /* the change is real */
    CHECK_REFUTED,
} CheckOutcome;

/* The paired comparison that tells the most about a change. The rest is zero with CHECK_NONE. */
typedef struct {
    CheckOutcome outcome;
    const char *run, *base, *head; /* ids */
    Slowdown change;               /* of the figure itself, and not of its cost */
    size_t tries;                  /* how often `track` has compared across the change */
} PairedCheck;

typedef struct {
    ChangeCause cause;
    /* `index` is the first point after the change. Given the noise, that could be any point from `earliest`
     * to `latest`. A drift runs from `earliest` to `index`. */
    size_t index, earliest, latest;
    /* The best estimate. That is the check's if it confirmed the change, and otherwise the series' own.
     * `after` always agrees with `before` and `change`. */
    double before, after;
    Slowdown change;     /* of the figure itself, and not of its cost */
    double noise_chance; /* that noise alone makes so clear a change in the series */
    PairedCheck check;
    ChangeStatus status;
    const char *note; /* from its mark, or NULL */
} ChangePoint;

typedef struct {
    const char *target, *case_name;
    const char *key, *case_params; /* as the store has them; NULL for a file */
    const char *replay_file;       /* the name of the file that the case replays, or NULL */
    Metric metric;                 /* METRIC_COUNT if it is not known */
    const char *origin; /* the version to which its ratios refer; NULL unless the series is tracked */
    SeriesPoint *points;
    size_t count;
    size_t first, end;          /* the points within the period */
    ChangePoint *change_points; /* within the period, in order, with a drift last */
    size_t change_point_count;
} Series;

/* A user's note on a change, from `history --accept`, `--noise` or `--unmark`. */
typedef struct {
    const char *target, *case_name, *version, *note;
    Metric metric;
    bool drift;          /* it is on the drift up to `version`, and not on a step there */
    ChangeStatus status; /* CHANGE_OPEN takes earlier marks back */
} Mark;

/* The commands under which `track` stores its comparisons across a step and across a drift. */
#define TRACK_STEP_COMMAND "track-step"
#define TRACK_DRIFT_COMMAND "track-drift"

/* One row of a stored paired comparison of two versions of one target. */
typedef struct {
    const char *run, *target, *case_name, *case_params, *model_key, *machine_key;
    /* Base's and head's version. A fetched one is named by what follows the '@' of its label. Any may be
     * NULL. */
    const char *commits[2], *releases[2];
    Metric metric;
    Slowdown slowdown;
    bool by_track, of_step; /* `track` made it to settle a change, and that change was a step */
} VersionComparison;

typedef struct {
    StringTable texts;
    StringTable ids;        /* of the project's versions, oldest first */
    Version *versions;      /* one for each id */
    const char *commit_url; /* a commit's id is appended to this to give its web page; may be NULL */
    RunSource *sources;
    size_t source_count;
    Series *series;
    size_t series_count;
    Mark *marks; /* oldest first */
    size_t mark_count;
    VersionComparison *comparisons; /* oldest first */
    size_t comparison_count;
    size_t left_out;     /* figures of other branches, or of uncommitted changes */
    bool lacks_releases; /* a preset's list was not at hand, so `ids` has only its measured releases */
    bool from_file;      /* it was read from a CSV file, and a point's place is its row */
    /* The period. `since` and `until` are times as the store has them. `from` and `to` are ids, and `from`
     * itself lies before the period. Any may be NULL. */
    const char *since, *until, *from, *to;
} History;

const RunSource *history_source(const History *history, const Series *series, size_t index);
/* The figure at a point, and at the period's last one. A tracked series holds scaled ratios, which cannot
 * show a 0 or the share of replies that are broken. */
double series_figure(const Series *series, size_t index);
double series_latest(const Series *series);
size_t history_place(const History *history, const Series *series, size_t index);
/* NULL if the source has no place among the versions, and so is ordered by time. */
const Version *history_version(const History *history, const RunSource *source);
/* The date of the source's commit, or else of its run; "" if there is neither. */
const char *history_date(const History *history, const RunSource *source);
/* The id by which a mark names a point: its commit or version, or else its run. */
const char *history_id(const History *history, const RunSource *source);

static inline bool change_point_is_the_codes(const ChangePoint *change_point) {
    return change_point->cause <= CAUSE_DRIFT;
}

/* The last point that is known to be from before the change. */
static inline size_t change_point_last_good(const ChangePoint *change_point) {
    return change_point->cause == CAUSE_DRIFT ? change_point->earliest : change_point->earliest - 1;
}

/* The change as a growth in cost, so that worse is positive. If the metric has no better direction, it is the
 * change of the figure. */
Slowdown change_point_slowdown(const Series *series, const ChangePoint *change_point);
/* The same for any change of the series' figure. It also turns a growth in cost back into that change. */
Slowdown series_slowdown(const Series *series, Slowdown change);
/* Whether a change with this `noise_chance` counts without a paired comparison. Any series can fail a job, so
 * all of them share the chance of a false alarm. */
bool history_is_beyond_noise(const History *history, double noise_chance);
size_t history_doubtful_changes(const History *history);
const char *cause_name(ChangeCause cause);
const char *change_status_name(ChangeStatus status);
const char *check_outcome_name(CheckOutcome outcome);
void series_release(Series *series);
void history_release(History *history);
