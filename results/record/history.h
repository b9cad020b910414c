/* Series of figures over versions, and where they changed. A History owns all that it points to. */
#pragma once

#include "common/os/clock.h"
#include "common/util/string_table.h"
#include "results/record/threshold.h"
#include "results/record/verdict.h"

/* A commit of the branch, or a version that is fetched. Its texts may be NULL. */
typedef struct {
    const char *subject, *tag, *date;
} Version;

/* One target of one run. Any text but `run` and `target` may be NULL. */
typedef struct {
    const char *run, *started, *suite;
    const char *target; /* NAME[,key=value...] */
    const char *version, *engine_version;
    const char *model, *model_key, *machine, *machine_key, *driver;
    bool imported, dirty;
    /* Its version's number in the lineage. One that is not there comes after them all, in order of time. */
    size_t place;
} RunSource;

typedef struct {
    double value; /* in a tracked series, from its ratio, and scaled to the latest machine's figures */
    float low, high;
    float measured; /* on its own machine */
    uint32_t source;
} SeriesPoint;

typedef enum {
    CAUSE_COMMIT,
    CAUSE_DRIFT,
    CAUSE_MACHINE,
    CAUSE_DRIVER,
    CAUSE_MODEL,
    CAUSE_REFERENCE
} ChangeCause;

/* What is to be done about a change. Only an open one is a regression that nobody has dealt with. */
typedef enum {
    CHANGE_OPEN,
    CHANGE_FIXED,
    CHANGE_ACCEPTED,
    CHANGE_NOISE,
    CHANGE_SMALL,
    CHANGE_GAIN
} ChangeStatus;

typedef struct {
    ChangeCause cause;
    /* The first point after it, and the range in which that may lie. A drift runs from `earliest` to `index`.
     */
    size_t index, earliest, latest;
    double before, after;
    Slowdown change; /* of the figure itself, and not of its cost */
    ChangeStatus status;
    const char *note;
} ChangePoint;

typedef struct {
    const char *target, *case_name;
    Metric metric;      /* METRIC_COUNT if it is not known */
    const char *origin; /* what its ratios are to; NULL unless it is tracked */
    SeriesPoint *points;
    size_t count;
    size_t first, end;          /* the points within the period */
    ChangePoint *change_points; /* within the period, in order, with a drift last */
    size_t change_point_count;
} Series;

typedef struct {
    const char *target, *case_name, *version, *note;
    Metric metric;
    bool drift;
    ChangeStatus status;
} Mark;

typedef struct {
    StringTable texts;
    StringTable ids; /* of the lineage, oldest first */
    Version *versions;
    const char *commit_url; /* to which an id is added, or NULL */
    RunSource *sources;
    size_t source_count;
    Series *series;
    size_t series_count;
    Mark *marks; /* oldest first */
    size_t mark_count;
    size_t left_out; /* figures of other branches, or of uncommitted changes */
    bool from_file;  /* a point's place is then its row */
    /* The period: times as the store has them, and places, of which the first is not part of it. Any may be
     * NULL. */
    const char *since, *until, *from, *to;
} History;

const RunSource *history_source(const History *history, const Series *series, size_t index);
size_t history_place(const History *history, const Series *series, size_t index);
/* NULL if the point is ordered by time. */
const Version *history_version(const History *history, const RunSource *source);
/* That of its commit, or else of its run; "" if there is neither. */
const char *history_date(const History *history, const RunSource *source);
/* What a mark names a point by: its commit or version, or else its run. */
const char *history_id(const History *history, const RunSource *source);

static inline bool change_point_is_the_codes(const ChangePoint *change_point) {
    return change_point->cause <= CAUSE_DRIFT;
}

/* The last point that is known to be from before it. */
static inline size_t change_point_last_good(const ChangePoint *change_point) {
    return change_point->earliest - (change_point->cause != CAUSE_DRIFT);
}

/* The growth in cost. Where the metric has no direction, it is the change itself. */
Slowdown change_point_slowdown(const Series *series, const ChangePoint *change_point);
const char *cause_name(ChangeCause cause);
const char *change_status_name(ChangeStatus status);
void series_release(Series *series);
void history_release(History *history);
