/* Finds a process tree's members on Linux, and tells whether they are running. process_usage_linux.c reads
 * what they use. */
#include "common/os/process_tree.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "common/embedded/embedded.h"
#include "common/os/file.h"
#include "common/os/proc_linux.h"
#include "common/util/alloc.h"
#include "common/util/hash.h"

/* In the middle of an exec, a process has memory and no environment yet. */
static bool is_in_exec(pid_t pid) {
    int64_t fields[STAT_FIELDS];
    proc_read_stat(pid, fields);
    return fields[STAT_SIZE] && !fields[STAT_ENVIRONMENT_END];
}

/* The tag is also encoded in RLIMIT_LOCKS. Linux has ignored that limit since version 2.4, but every process
 * inherits it. Unlike the environment, it survives `env -i` and a changed process title. A tokpace among the
 * descendants replaces the limit for its own children, so the environment variable is still needed. */
static rlim_t limit_for(const char *tag) {
    Hash hash = hash_bytes(tag, strlen(tag));
    hash.hex[15] = '\0';
    return strtoull(hash.hex, NULL, 16) | UINT64_C(1) << 60;
}

void process_tree_pass_tag(const char *tag) {
    static struct rlimit own;
    static bool passing;
    if (passing)
        setrlimit(RLIMIT_LOCKS, &own);
    passing = tag && getrlimit(RLIMIT_LOCKS, &own) == 0 &&
              setrlimit(RLIMIT_LOCKS, &(struct rlimit){limit_for(tag), own.rlim_max}) == 0;
}

/* Waits up to about 200 ms for a process that is in the middle of an exec. */
static void read_environment(pid_t pid, Buf *variables) {
    enum { MOST_TRIES = 200 };
    char *path = xprintf("/proc/%d/environ", (int)pid);
    Error ignored;
    bool is_last_try = false;
    for (int tries = 0; tries <= MOST_TRIES; tries++) {
        if (!file_read(path, (size_t)8 << 20, variables, &ignored) || variables->length || is_last_try)
            break;
        /* If the process is not in an exec, it may have just finished one, so read once more. */
        is_last_try = !is_in_exec(pid);
        if (!is_last_try)
            nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    }
    free(path);
}

static bool is_tagged(pid_t pid, const char *tag) {
    struct rlimit limit;
    if (prlimit(pid, RLIMIT_LOCKS, NULL, &limit) == 0 && limit.rlim_cur == limit_for(tag))
        return true;
    Buf variables = {0};
    read_environment(pid, &variables);
    bool tagged = memmem(buf_text(&variables), variables.length, tag, strlen(tag));
    buf_release(&variables);
    return tagged;
}

/* Adds the process if it is a member. Its process group identifies an orphan, its parent identifies a process
 * that made a group of its own, and the tag identifies an orphan with a group of its own. Call this with ids
 * in the order in which they were given out, so that a parent is seen before its child. */
static void add_if_member(ProcessTree *tree, pid_t root, const char *tag, pid_t pid) {
    clockid_t clock;
    /* Skip the ids of threads, which have no process clock. */
    if (clock_getcpuclockid(pid, &clock) != 0)
        return;
    int64_t fields[STAT_FIELDS];
    proc_read_stat(pid, fields);
    if (fields[STAT_GROUP] == root || process_tree_holds(tree, (pid_t)fields[STAT_PARENT]) ||
        (fields[STAT_PARENT] != getpid() && is_tagged(pid, tag)))
        *PUSH(tree->pids, tree->count) = pid;
}

static void add_listed_members(ProcessTree *tree, pid_t root, const char *tag, pid_t first, pid_t last) {
    DIR *processes = opendir("/proc");
    if (!processes)
        return;
    for (const struct dirent *entry = readdir(processes); entry; entry = readdir(processes)) {
        long pid = strtol(entry->d_name, NULL, 10);
        if (pid >= first && pid <= last)
            add_if_member(tree, root, tag, (pid_t)pid);
    }
    closedir(processes);
}

static pid_t newest_pid(void) {
    ProcFile file;
    proc_read(open("/proc/loadavg", O_RDONLY | O_CLOEXEC), &file);
    const char *last = strrchr(file.text, ' ');
    return last ? (pid_t)strtol(last, NULL, 10) : 0;
}

void process_tree_scan(ProcessTree *tree, pid_t root, const char *tag) {
    enum { FEW_IDS = 256 };
    process_tree_release(tree);
    /* Every process descends from 0, so a root of 0 would make the callers send signals to all processes. */
    if (root <= 0)
        return;
    /* Soon after the root has started, trying each id given out since then is much cheaper than listing every
     * process. */
    pid_t newest = newest_pid();
    bool wrapped_around = newest < root;
    if (!wrapped_around && newest - root < FEW_IDS) {
        for (pid_t pid = root; pid <= newest; pid++)
            add_if_member(tree, root, tag, pid);
    } else {
        add_listed_members(tree, root, tag, root, INT32_MAX);
        if (wrapped_around)
            add_listed_members(tree, root, tag, 1, root - 1);
    }
    tree->threads = proc_list_threads(tree, &tree->thread_count);
}

char *process_tree_sweep_command(const char *tag) {
    return xprintf("tag=%s limit=%ju\n%s", tag, (uintmax_t)limit_for(tag),
                   embedded_text("common/os/scripts/sweep_linux.sh"));
}

bool process_tree_stop_thread(const Thread *thread) {
    return syscall(SYS_tgkill, thread->process, thread->id, SIGSTOP) == 0;
}

size_t process_tree_thread_cpu(const Thread *thread) {
    enum { STAT_STATE = 3, STAT_CPU = 39 };
    ProcFile file;
    proc_read_thread_file(thread, "stat", &file);
    const char *at = proc_stat_after_name(&file);
    for (size_t field = STAT_STATE; at && field < STAT_CPU; field++)
        at = strchr(at + 1, ' ');
    return at ? strtoul(at, NULL, 10) : 0;
}

bool process_tree_is_running(const ProcessTree *tree) {
    for (size_t i = 0; i < tree->thread_count; i++) {
        ProcFile file;
        proc_read_thread_file(&tree->threads[i], "stat", &file);
        const char *state = proc_stat_after_name(&file);
        if (state && *state == 'R')
            return true;
    }
    return false;
}
