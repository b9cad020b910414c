/* The functions of host.h that are the same on every operating system. */
#include "common/os/host.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/util/alloc.h"
#include "common/util/path.h"

char *host_path_beside_program(const char *name) {
    char *self = host_program_path(), *folder = self ? path_parent(self) : NULL;
    char *path = folder ? path_join(folder, name) : xstrdup(name);
    free(folder);
    free(self);
    return path;
}

size_t host_threads_within(size_t allowed_cpus, HostLimits limits) {
    /* The quota is rounded down, because threads that use it up are all stopped until the next period. */
    size_t quota = limits.cpu_quota > 0 ? MAX((size_t)limits.cpu_quota, 1) : allowed_cpus;
    return MIN(allowed_cpus, quota);
}

void host_allow_descriptors(size_t count) {
    const size_t other_files = 128;
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < count + other_files)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){MIN(count + other_files, limit.rlim_max), limit.rlim_max});
    /* Growing the descriptor table stalls a multi-threaded process for many milliseconds, so grow it now and
     * not during a measurement. */
    int highest = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, (int)(count + other_files - 1));
    if (highest >= 0)
        close(highest);
}
