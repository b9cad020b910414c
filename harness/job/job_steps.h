/* The parts of a job that only its own files call. */
#pragma once

#include "harness/job/job.h"

/* After the builds and before any target starts, so that the GPUs' idle levels are read on a quiet machine.
 */
bool job_start_telemetry(Job *job, Error *err);
void job_find_causes(Job *job);

bool job_store_case(Job *job, const Measurement *measurement, Error *err);
/* Stores the samples of the cases that were cut short. A failure is added to `err`. */
void job_store_unfinished(Job *job, Error *err);
/* Stores how the run ended. If the store has missed any of it, the whole run is rescued, and the user told
 * where. Returns `ok`, unless that happens. */
bool job_store_ending(Job *job, bool ok, Error *err);
