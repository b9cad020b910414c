/* Gets and sets the CPUs that a thread of another process may run on. Each operating system has its own
 * implementation. */
#pragma once

#include "common/os/process_tree.h"

enum { AFFINITY_MOST_CPUS = 1024 };

typedef struct {
    uint64_t words[AFFINITY_MOST_CPUS / 64];
} CpuSet;

static inline bool cpu_set_has(const CpuSet *set, size_t cpu) {
    return cpu < AFFINITY_MOST_CPUS && (set->words[cpu / 64] >> cpu % 64 & 1);
}

static inline void cpu_set_add(CpuSet *set, size_t cpu) {
    set->words[cpu / 64] |= UINT64_C(1) << cpu % 64;
}

/* Returns false if the thread has ended, or if the system has no CPU affinity. */
bool affinity_get(const Thread *thread, CpuSet *allowed);
void affinity_set(const Thread *thread, const CpuSet *allowed);
