/* What `tune` minimises: the geometric mean, over the cases, of one metric's cost in each. */
#pragma once

#include "results/record/sample.h"

/* Reads the value of --metric, and refuses a metric that a single sample does not have as a cost. */
bool objective_parse_metric(const char *name, Metric *metric, Error *err);
/* The metric for a case when the user names none. With `own_rates`, a target reports nothing but rates. */
Metric objective_usual_metric(const Case *spec, bool own_rates);
/* The logarithm of the sample's cost, or the reason why it has none. */
MetricValue objective_log_cost(const Sample *sample, const Case *spec, Metric metric);
