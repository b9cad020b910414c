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
    /* Rounded down: threads that spin past the quota are all stopped until its next period. */
    size_t quota = limits.cpu_quota > 0 ? MAX((size_t)limits.cpu_quota, 1) : allowed_cpus;
    return MIN(allowed_cpus, quota);
}

void host_allow_descriptors(size_t count) {
    const size_t others = 128;
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < count + others)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){MIN(count + others, limit.rlim_max), limit.rlim_max});
    /* Growing the table stalls a process with threads for many milliseconds, so it is done beforehand. */
    int highest = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, (int)(count + others - 1));
    if (highest >= 0)
        close(highest);
}
