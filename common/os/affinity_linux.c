/* CPU affinity on Linux. */
#include "common/os/affinity.h"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

bool affinity_get(const Thread *thread, CpuSet *allowed) {
    *allowed = (CpuSet){0};
    /* Sending signal 0 checks that the thread id still belongs to that process. */
    return syscall(SYS_tgkill, thread->process, thread->id, 0) == 0 &&
           sched_getaffinity(thread->id, sizeof *allowed, (cpu_set_t *)allowed) == 0;
}

void affinity_set(const Thread *thread, const CpuSet *allowed) {
    if (syscall(SYS_tgkill, thread->process, thread->id, 0) == 0)
        sched_setaffinity(thread->id, sizeof *allowed, (const cpu_set_t *)allowed);
}
