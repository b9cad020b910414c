/* One model on this machine: its memory, its ceilings, and the layers that fit in the GPUs. */
#pragma once

#include "harness/explain/fit.h"
#include "harness/explain/machine.h"

/* Fills the checkup's model, which then borrows from `fit`. The probe's rates, the model's name and its
 * results must be there already. `gpus` may be empty. */
void sizing_check(Checkup *checkup, const Fit *fit, const GpuPool *gpus);
