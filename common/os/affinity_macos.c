/* macOS cannot pin a thread to a CPU, so these functions do nothing. */
#include "common/os/affinity.h"

bool affinity_get(const Thread *thread, CpuSet *allowed) {
    (void)thread;
    *allowed = (CpuSet){0};
    return false;
}

void affinity_set(const Thread *thread, const CpuSet *allowed) {
    (void)thread;
    (void)allowed;
}
