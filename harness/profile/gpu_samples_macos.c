#include "harness/profile/gpu_samples.h"

SampleSource *gpu_samples_join(SampleSource *cpu, const Error *cpu_error, RunningTarget sides[2],
                               PairedProfile *result) {
    (void)cpu_error, (void)sides, (void)result;
    return cpu;
}
