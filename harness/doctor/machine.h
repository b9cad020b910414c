/* The checks of this machine. Each adds its rows, with a remedy where something is wrong. */
#pragma once

#include "common/os/host.h"
#include "reports/commands/doctor.h"

/* The GPUs that an engine would spread a model over: the visible ones of the maker with the most memory free.
 */
typedef struct {
    size_t count;
    char name[96]; /* of the first */
    double free_mib, reserve_mib;
    double bandwidth_gbs; /* for a model that is spread by their free memory; or NaN */
} GpuPool;

/* The CPU, the limits, the governor and the load, which it watches for a moment. */
void machine_check_host(DoctorReport *diagnosis, const Host *host);
GpuPool machine_check_gpus(DoctorReport *diagnosis);
/* Also fills the checkup's rates by running the engine's probe, on `threads` unless that is 0. */
void machine_check_programs(DoctorReport *diagnosis, size_t threads);
