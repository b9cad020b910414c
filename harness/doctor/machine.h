/* The checks that `tokpace doctor` makes of this machine. Each function adds its checks to the report, with a
 * remedy where something is wrong. */
#pragma once

#include "common/os/host.h"
#include "results/record/doctor_report.h"

/* The GPUs that an engine would spread a model over: the visible GPUs of whichever vendor has more memory
 * free. */
typedef struct {
    size_t count;
    char name[96]; /* of the first GPU */
    double free_mib, reserve_mib;
    double bandwidth_gbs; /* for a model that is split in proportion to their free memory; or NaN */
} GpuPool;

/* Checks the CPU, the limits on CPUs and memory, the governor, and the load. Sampling the load takes half a
 * second. */
void machine_check_host(DoctorReport *report, const Host *host);
GpuPool machine_check_gpus(DoctorReport *report);
/* Looks for the programs that tokpace runs. Also runs `tokpace-engine probe`, which fills in the report's
 * bandwidth and arithmetic rate. `threads` is for the probe, and 0 leaves the choice to the probe. */
void machine_check_programs(DoctorReport *report, size_t threads);
