/* Finds the latest stored speeds of a model on this machine. */
#pragma once

#include "common/modelfile/resolve.h"
#include "results/record/doctor_report.h"
#include "results/store/store.h"

/* Sets the speed, depth and source of the estimate's `prompt` and `generation`, if the store has results from
 * a CPU of this name. Imported results, and those of batches or of load, are ignored. */
bool measured_speed_read(ModelEstimate *estimate, Store *store, const ResolvedModel *model, const char *cpu,
                         Error *err);
