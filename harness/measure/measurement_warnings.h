/* Looks through a finished case's samples for reasons to distrust its figures, and warns of them. */
#pragma once

#include "results/record/run.h"

/* Adds to the run's findings, and to its list of what was not checked. The measurement's figures must already
 * be filled in. */
void warn_about_measurement(Run *run, const Measurement *measurement);
