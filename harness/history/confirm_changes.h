/* The last step of `track`. A change in a series may be only noise that wanders, so each one that may be a
 * regression gets a paired comparison across it. That is stored like any other run, where `history` finds it.
 */
#pragma once

#include "harness/job/compare_versions.h"
#include "results/record/track.h"

typedef struct {
    const TargetSpec *target;
    const Strings *series; /* the key of the tracked series of each case of the job's suite */
    const char *newest;    /* the last version of the range that was tracked */
    size_t most_comparisons;
    int label_digits; /* how much of a version's id is shown */
} ConfirmRequest;

/* Takes the newest changes first, and adds what it finds to `track`. `job` is open. A version that no longer
 * builds or runs is added to the skipped ones, and is no failure. */
bool confirm_changes(Job *job, const ConfirmRequest *request, Track *track, Error *err);
