/* Process trees on macOS. macOS reports neither how long a thread waited for a CPU nor which CPU it ran on,
 * and it sends signals only to whole processes. So a tree lists no threads. */
#include "common/os/process_tree.h"

#include <arpa/inet.h>
#include <errno.h>
#include <libproc.h>
#include <signal.h>
#include <string.h>
#include <sys/sysctl.h>
#include <unistd.h>

#include "common/embedded/embedded.h"
#include "common/os/clock.h"
#include "common/os/kernel_macos.h"
#include "common/util/alloc.h"
#include "common/util/text.h"

/* libSystem has had this function since macOS 10.14, but no header of the SDK declares it. */
int proc_reset_footprint_interval(pid_t pid);

/* A sysctl whose size is not known beforehand, to be freed; NULL if it cannot be read. */
static void *read_table(int name[3], size_t *size) {
    for (int tries = 0; tries < 8 && sysctl(name, 3, NULL, size, NULL, 0) == 0; tries++) {
        /* The table may grow between the two calls. */
        *size += *size / 8 + 4096;
        void *table = xcalloc(*size, 1);
        if (sysctl(name, 3, table, size, NULL, 0) == 0)
            return table;
        int failure = errno;
        free(table);
        if (failure != ENOMEM)
            break;
    }
    *size = 0;
    return NULL;
}

/* The search is for "TAG=", because the table holds the arguments too, and a guardian's arguments have the
 * bare tag. */
static bool is_tagged(pid_t pid, const char *tag) {
    size_t size = 0;
    char *strings = read_table((int[]){CTL_KERN, KERN_PROCARGS2, pid}, &size),
         *variable = xprintf("%s=", tag);
    bool tagged = strings && memmem(strings, size, variable, strlen(variable));
    free(variable);
    free(strings);
    return tagged;
}

static int64_t started_us(const struct kinfo_proc *process) {
    return process->kp_proc.p_starttime.tv_sec * 1000000 + process->kp_proc.p_starttime.tv_usec;
}

static int by_start(const void *a, const void *b) {
    return (started_us(a) > started_us(b)) - (started_us(a) < started_us(b));
}

void process_tree_scan(ProcessTree *tree, pid_t root, const char *tag) {
    enum { LAUNCHD = 1 };
    process_tree_release(tree);
    /* Every process descends from 0, so a root of 0 would make the callers send signals to all processes. */
    size_t size = 0;
    struct kinfo_proc *all = root > 0 ? read_table((int[]){CTL_KERN, KERN_PROC, KERN_PROC_ALL}, &size) : NULL;
    if (!all)
        return;
    size_t count = size / sizeof *all;
    /* In order of start, a parent is seen before its child, and the environment of a process older than the
     * root is never read. */
    qsort(all, count, sizeof *all, by_start);
    for (const struct kinfo_proc *each = all; each < all + count; each++) {
        pid_t pid = each->kp_proc.p_pid, parent = each->kp_eproc.e_ppid;
        if (pid == root || each->kp_eproc.e_pgid == root || process_tree_holds(tree, parent) ||
            (tree->count && parent == LAUNCHD && is_tagged(pid, tag)))
            *PUSH(tree->pids, tree->count) = pid;
    }
    free(all);
}

/* On macOS the environment is the only inherited state that another process can read. */
void process_tree_pass_tag(const char *tag) {
    (void)tag;
}

char *process_tree_sweep_command(const char *tag) {
    return xprintf("tag=%s\n%s", tag, embedded_text("common/os/scripts/sweep_macos.sh"));
}

bool process_tree_stop_thread(const Thread *thread) {
    return kill(thread->process, SIGSTOP) == 0;
}

size_t process_tree_thread_cpu(const Thread *thread) {
    (void)thread;
    return 0;
}

bool process_tree_is_running(const ProcessTree *tree) {
    for (size_t i = 0; i < tree->count; i++) {
        struct proc_taskinfo task;
        if (proc_pidinfo(tree->pids[i], PROC_PIDTASKINFO, 0, &task, sizeof task) == sizeof task &&
            task.pti_numrunning > 0)
            return true;
    }
    return false;
}

/* The result is zeroed if the process has ended. */
static struct rusage_info_v4 usage_of(pid_t pid) {
    struct rusage_info_v4 usage;
    if (proc_pid_rusage(pid, RUSAGE_INFO_V4, (rusage_info_t *)&usage) != 0)
        usage = (struct rusage_info_v4){0};
    return usage;
}

/* This uses the hardware's tick rate, because under Rosetta mach_timebase_info gives a different one. */
static int64_t ticks_to_ns(uint64_t ticks) {
    uint64_t per_s = kernel_number("hw.tbfrequency");
    return per_s ? s_to_ns((double)ticks / (double)per_s) : 0;
}

Usage process_tree_usage(const ProcessTree *tree) {
    uint64_t cpu = 0, queued = 0, page_ins = 0;
    for (size_t i = 0; i < tree->count; i++) {
        struct rusage_info_v4 usage = usage_of(tree->pids[i]);
        uint64_t own = usage.ri_user_time + usage.ri_system_time;
        cpu += own + usage.ri_child_user_time + usage.ri_child_system_time;
        /* The runnable time includes the time spent running. */
        queued += MAX(usage.ri_runnable_time, own) - own;
        page_ins += usage.ri_pageins;
    }
    return (Usage){ticks_to_ns(cpu), ticks_to_ns(queued), (int64_t)page_ins};
}

int64_t process_tree_cpu_ns(const ProcessTree *tree) {
    return process_tree_usage(tree).cpu_ns;
}

Activity process_tree_activity(const ProcessTree *tree) {
    return (Activity){.cpu_ns = process_tree_cpu_ns(tree)};
}

/* The system's own libraries are in one shared cache, which has no path here. */
void process_tree_code(const ProcessTree *tree, Strings *paths) {
    for (size_t i = 0; i < tree->count; i++) {
        struct proc_regionwithpathinfo region;
        for (uint64_t address = 0; proc_pidinfo(tree->pids[i], PROC_PIDREGIONPATHINFO, address, &region,
                                                sizeof region) == sizeof region;
             address = region.prp_prinfo.pri_address + region.prp_prinfo.pri_size) {
            const char *path = region.prp_vip.vip_path;
            if (*path && region.prp_prinfo.pri_protection & VM_PROT_EXECUTE && !strings_contain(paths, path))
                strings_add(paths, path);
        }
    }
}

/* A process's footprint is the memory that cannot be dropped and read again. Any resident memory beyond the
 * footprint is mapped from files. */
static int64_t mapped_bytes(const struct rusage_info_v4 *usage) {
    return (int64_t)(MAX(usage->ri_resident_size, usage->ri_phys_footprint) - usage->ri_phys_footprint);
}

/* macOS keeps a peak only for the footprint, so mapped files count with their present size. */
int64_t process_tree_peak_bytes(const ProcessTree *tree) {
    int64_t total = 0;
    for (size_t i = 0; i < tree->count; i++) {
        struct rusage_info_v4 usage = usage_of(tree->pids[i]);
        total += (int64_t)MAX(usage.ri_interval_max_phys_footprint, usage.ri_phys_footprint) +
                 mapped_bytes(&usage);
    }
    return total;
}

int64_t process_tree_private_bytes(const ProcessTree *tree) {
    int64_t total = 0;
    for (size_t i = 0; i < tree->count; i++)
        total += (int64_t)usage_of(tree->pids[i]).ri_phys_footprint;
    return total;
}

int64_t process_tree_mapped_bytes(const ProcessTree *tree) {
    int64_t total = 0;
    for (size_t i = 0; i < tree->count; i++) {
        struct rusage_info_v4 usage = usage_of(tree->pids[i]);
        total += mapped_bytes(&usage);
    }
    return total;
}

void process_tree_reset_peak(const ProcessTree *tree) {
    for (size_t i = 0; i < tree->count; i++)
        proc_reset_footprint_interval(tree->pids[i]);
}

typedef struct {
    pid_t pid;
    int fd;
} Descriptor;

/* The members' descriptors of one type, to be freed. */
static Descriptor *list_descriptors(const ProcessTree *tree, uint32_t type, size_t *count) {
    Descriptor *found = NULL;
    for (size_t i = 0; i < tree->count; i++) {
        int size = proc_pidinfo(tree->pids[i], PROC_PIDLISTFDS, 0, NULL, 0);
        if (size <= 0)
            continue;
        struct proc_fdinfo *all = xcalloc((size_t)size, 1);
        size = proc_pidinfo(tree->pids[i], PROC_PIDLISTFDS, 0, all, size);
        for (int at = 0; at < size / (int)sizeof *all; at++)
            if (all[at].proc_fdtype == type)
                *PUSH(found, *count) = (Descriptor){tree->pids[i], all[at].proc_fd};
        free(all);
    }
    return found;
}

char *process_tree_open_file(const ProcessTree *tree, const char *const *prefixes) {
    size_t count = 0;
    Descriptor *files = list_descriptors(tree, PROX_FDTYPE_VNODE, &count);
    char *found = NULL;
    for (size_t i = 0; !found && i < count; i++) {
        struct vnode_fdinfowithpath file;
        if (proc_pidfdinfo(files[i].pid, files[i].fd, PROC_PIDFDVNODEPATHINFO, &file, sizeof file) !=
            sizeof file)
            continue;
        for (const char *const *prefix = prefixes; !found && *prefix; prefix++)
            found = text_after(file.pvip.vip_path, *prefix) ? xstrdup(file.pvip.vip_path) : NULL;
    }
    free(files);
    return found;
}

bool process_tree_listens(const ProcessTree *tree, unsigned port) {
    size_t count = 0;
    Descriptor *sockets = list_descriptors(tree, PROX_FDTYPE_SOCKET, &count);
    bool listens = false;
    for (size_t i = 0; !listens && i < count; i++) {
        struct socket_fdinfo socket;
        const struct tcp_sockinfo *tcp = &socket.psi.soi_proto.pri_tcp;
        listens = proc_pidfdinfo(sockets[i].pid, sockets[i].fd, PROC_PIDFDSOCKETINFO, &socket,
                                 sizeof socket) == sizeof socket &&
                  socket.psi.soi_kind == SOCKINFO_TCP && tcp->tcpsi_state == TSI_S_LISTEN &&
                  ntohs((uint16_t)tcp->tcpsi_ini.insi_lport) == port;
    }
    free(sockets);
    return listens;
}
