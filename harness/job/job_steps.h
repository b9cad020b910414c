/* The parts of a job that only its own files call. */
#pragma once

#include "harness/job/job.h"

/* Call it after the builds and before any target starts, so that the GPUs' idle levels are read on a quiet
 * machine. */
bool job_start_telemetry(Job *job, Error *err);
void job_find_causes(Job *job);
/* Fails if the environment has a choice for --profile that does not exist. */
bool job_check_profile_choice(const Job *job, Error *err);

/* Stores the samples of the cases that were cut short. A failure is added to `err`. */
void job_store_unfinished(Job *job, Error *err);
/* Stores how the run ended. If any part of the run could not be stored, the whole run is saved elsewhere, and
 * the user is told where. Returns `ok`, or false if this last write fails. */
bool job_store_ending(Job *job, bool ok, Error *err);
