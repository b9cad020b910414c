/* The measuring that `explain` does. Both need a job that has been read, with the targets as its specs. */
#pragma once

#include "harness/job/job.h"
#include "results/record/explanation.h"

bool explain_target(Job *job, double budget_s, Explanation *explanation, Error *err);
bool explain_pair(Job *job, double budget_s, Explanation *explanation, Error *err);
