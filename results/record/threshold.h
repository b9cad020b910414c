/* How large a slowdown must be to count. It must pass both a threshold, which is a percentage of base's cost,
 * and a floor, which is an absolute size. The command line, tokpace.ini and suites all write them in the same
 * way, as in "5, ttft_ms=10" and "2ms, gen_tps=0.1ms". */
#pragma once

#include "common/options/ini.h"
#include "results/record/metric.h"

#define DEFAULT_THRESHOLD_PCT 3.0

/* A value for each metric, and at the index METRIC_COUNT a general one for the metrics that have none. */
typedef struct {
    MetricSet given;
    double values[METRIC_COUNT + 1];
} MetricLimits;

/* Zeroed, nothing is set. Floors are in each metric's cost unit. */
typedef struct {
    MetricLimits pct, floor;
} Thresholds;

/* From repeated --threshold and --floor options. A later value for the same metric wins. */
bool thresholds_from_options(Thresholds *thresholds, const Strings *pcts, const Strings *floors, Error *err);
/* From the section's `threshold` and `floor` keys. */
bool thresholds_from_section(Thresholds *thresholds, const Ini *ini, const IniSection *section, Error *err);
/* A copy of `under` in which each value that `over` sets replaces its own. */
Thresholds thresholds_overlay(Thresholds under, const Thresholds *over);
/* The percentage for the metrics that have none of their own. */
double thresholds_general_pct(const Thresholds *thresholds);
/* The floor as a percentage of the base's `cost`. */
double thresholds_floor_pct(const Thresholds *thresholds, Metric metric, double cost);
/* The metric's threshold, or its floor as a percentage of base's `cost` if that is higher. */
double thresholds_pct(const Thresholds *thresholds, Metric metric, double cost);
/* For a guard. Where the user has set no threshold or floor for the metric, it gets the default in its row of
 * METRICS, or the general value if that is higher. */
void thresholds_add_guard_defaults(Thresholds *thresholds, Metric metric);
/* Makes the metric's threshold at least `pct`, unless the user has set one for that very metric. */
void thresholds_raise(Thresholds *thresholds, Metric metric, double pct);
