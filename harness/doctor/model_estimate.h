/* Estimates for one model on this machine: its memory, its roofline, and the layers that fit in the GPUs. */
#pragma once

#include "harness/doctor/machine.h"
#include "harness/doctor/vram_estimate.h"

/* Fills `report->model`, which then borrows from `query`. The probe's rates, the model's name and its
 * measured speeds must be in the report already. `gpus` may be empty. */
void model_estimate_fill(DoctorReport *report, const VramQuery *query, const GpuPool *gpus);
