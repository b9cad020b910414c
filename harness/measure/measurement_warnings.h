/* Looks through a finished case's samples for what makes its figures less than they seem. */
#pragma once

#include "results/record/run.h"

/* Adds findings, and what was not checked, to the run. The measurement's figures must be filled in. */
void warn_about_measurement(Run *run, const Measurement *measurement);
