/* How large a slowdown must be to count: a share of the base's cost, and an absolute floor. The command line,
 * tokpace.ini and suites write them alike, as in "5, ttft_ms=10" and "2ms, gen_tps=0.1ms". */
#pragma once

#include "common/options/ini.h"
#include "results/record/metric.h"

#define DEFAULT_THRESHOLD_PCT 3.0

/* A value for each metric and, last, one for the metrics that have none. */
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
/* `under`, with all that `over` sets in its place. */
Thresholds thresholds_overlay(Thresholds under, const Thresholds *over);
/* The percentage for the metrics that have none of their own. */
double thresholds_general_pct(const Thresholds *thresholds);
/* The floor as a percentage of the base's `cost`. */
double thresholds_floor_pct(const Thresholds *thresholds, Metric metric, double cost);
/* The metric's percentage, raised to that. */
double thresholds_pct(const Thresholds *thresholds, Metric metric, double cost);
/* For a metric that is gated without being asked for. Where it has no threshold or floor of its own, it gets
 * the one that suits it, or the general one if that is higher. */
void thresholds_suit(Thresholds *thresholds, Metric metric);
