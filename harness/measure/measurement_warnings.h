/* Looks through a finished case's samples for reasons to distrust its figures, and warns of them. */
#pragma once

#include "results/record/run.h"

/* How hard tokpace itself worked in the rounds of a case under load. */
typedef struct {
    double core_share; /* of one core */
    double late_ms;    /* how late it sent a request, on average */
    bool is_bottleneck;
} ClientLoad;

ClientLoad client_load_of(const Result *result);

/* Adds to the run's findings, and to its list of what was not checked. The measurement's figures must already
 * be filled in. */
void warn_about_measurement(Run *run, const Measurement *measurement);
