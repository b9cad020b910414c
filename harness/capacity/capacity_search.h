/* Measures the highest rate of requests at which one server meets the goals of one case. Each load that is
 * tried becomes a case of the job's run, and is saved when it is finished. */
#pragma once

#include "harness/job/job.h"
#include "results/record/capacity.h"

/* Sets `*loaded` to `spec` under a load, such as "@c4" or "@r2.5". It fails if the case takes no load. */
bool capacity_case(const Case *spec, const char *load, Case *loaded, Error *err);
/* The caller sets the target, the case, the attainment and the precision. After a failure, `capacity` holds
 * what was proven until then. The target is left running. */
bool capacity_search(Job *job, Capacity *capacity, double budget_s, Error *err);
