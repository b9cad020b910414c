/* One model on this machine: its memory, its ceilings, and the layers that fit in the GPUs. */
#pragma once

#include "harness/doctor/machine.h"
#include "harness/doctor/vram_estimate.h"

/* Fills the checkup's model, which then borrows from `fit`. The probe's rates, the model's name and its
 * results must be there already. `gpus` may be empty. */
void model_check_fill(DoctorReport *diagnosis, const VramQuery *query, const GpuPool *gpus);
