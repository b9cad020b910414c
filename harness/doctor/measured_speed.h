/* The latest stored speeds of a model on this machine. */
#pragma once

#include "common/modelfile/resolve.h"
#include "results/record/doctor_report.h"
#include "results/store/store.h"

/* Sets the speed, depth and source of the check's two results, where the store has one from a CPU of this
 * name. Imported figures and those under load are passed over. */
bool measured_speed_read(ModelCheck *check, Store *store, const ResolvedModel *model, const char *cpu,
                         Error *err);
