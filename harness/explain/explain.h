/* The measurements that `tokpace explain` makes. Both functions need a job after job_read, with the targets
 * in its specs. */
#pragma once

#include "harness/job/job.h"
#include "results/record/explanation.h"

/* Splits one target's time into its parts, and tries the remedies that can be applied automatically. */
bool explain_target(Job *job, double budget_s, Explanation *explanation, Error *err);
/* Compares two targets, and finds which part of the time grew and how the targets differ. */
bool explain_pair(Job *job, double budget_s, Explanation *explanation, Error *err);
