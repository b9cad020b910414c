/* Who a tree's members are, and whether they run. */
#include "common/os/process_tree.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "common/os/file.h"
#include "common/os/hash.h"
#include "common/os/proc_linux.h"
#include "common/util/alloc.h"

/* In the middle of an exec, a process has memory and no environment yet. */
static bool is_in_exec(pid_t pid) {
    int64_t fields[STAT_FIELDS];
    proc_read_stat(pid, fields);
    return fields[STAT_SIZE] && !fields[STAT_ENVIRONMENT_END];
}

/* Linux has ignored the limit on file locks since 2.4, yet every process inherits it. Unlike the environment,
 * it survives `env -i` and a changed process title. A tokpace among the descendants replaces it for its own
 * children, so the variable is still needed. */
static rlim_t limit_for(const char *mark) {
    Hash hash = hash_bytes(mark, strlen(mark));
    hash.hex[15] = '\0';
    return strtoull(hash.hex, NULL, 16) | UINT64_C(1) << 60;
}

void process_tree_pass_mark(const char *mark) {
    static struct rlimit own;
    static bool passing;
    if (passing)
        setrlimit(RLIMIT_LOCKS, &own);
    passing = mark && getrlimit(RLIMIT_LOCKS, &own) == 0 &&
              setrlimit(RLIMIT_LOCKS, &(struct rlimit){limit_for(mark), own.rlim_max}) == 0;
}

static bool is_marked(pid_t pid, const char *mark) {
    struct rlimit limit;
    if (prlimit(pid, RLIMIT_LOCKS, NULL, &limit) == 0 && limit.rlim_cur == limit_for(mark))
        return true;
    char *path = xprintf("/proc/%d/environ", (int)pid);
    Buf variables = {0};
    Error ignored;
    for (int tries = 0;
         file_read(path, (size_t)8 << 20, &variables, &ignored) && !variables.length && tries < 200; tries++)
        if (is_in_exec(pid))
            nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
        else
            tries = MAX(tries, 198); /* it may have just finished */
    bool marked = memmem(buf_text(&variables), variables.length, mark, strlen(mark));
    buf_release(&variables);
    free(path);
    return marked;
}

/* The group finds orphans, the parent finds those that made a group of their own, and the mark finds those
 * that are both. Ids must come in the order in which they were given out, so that a parent is seen before its
 * child. */
static void consider(ProcessTree *tree, pid_t root, const char *mark, pid_t pid) {
    clockid_t clock;
    /* A thread's id has no process clock. */
    if (clock_getcpuclockid(pid, &clock) != 0)
        return;
    int64_t fields[STAT_FIELDS];
    proc_read_stat(pid, fields);
    if (fields[STAT_GROUP] == root || process_tree_holds(tree, (pid_t)fields[STAT_PARENT]) ||
        (fields[STAT_PARENT] != getpid() && is_marked(pid, mark)))
        *PUSH(tree->pids, tree->count) = pid;
}

static void consider_listed(ProcessTree *tree, pid_t root, const char *mark, pid_t first, pid_t last) {
    DIR *processes = opendir("/proc");
    if (!processes)
        return;
    for (const struct dirent *entry; (entry = readdir(processes));) {
        long pid = strtol(entry->d_name, NULL, 10);
        if (pid >= first && pid <= last)
            consider(tree, root, mark, (pid_t)pid);
    }
    closedir(processes);
}

static pid_t newest_pid(void) {
    ProcFile file;
    proc_read(open("/proc/loadavg", O_RDONLY | O_CLOEXEC), &file);
    const char *last = strrchr(file.text, ' ');
    return last ? (pid_t)strtol(last, NULL, 10) : 0;
}

void process_tree_scan(ProcessTree *tree, pid_t root, const char *mark) {
    enum { FEW_IDS = 256 };
    process_tree_release(tree);
    /* Every process descends from 0, and callers send signals to what is found. */
    if (root <= 0)
        return;
    /* Soon after a start, trying the ids given out since costs much less than listing every process. */
    pid_t newest = newest_pid();
    bool wrapped_around = newest < root;
    if (!wrapped_around && newest - root < FEW_IDS) {
        for (pid_t pid = root; pid <= newest; pid++)
            consider(tree, root, mark, pid);
    } else {
        consider_listed(tree, root, mark, root, INT32_MAX);
        if (wrapped_around)
            consider_listed(tree, root, mark, 1, root - 1);
    }
    tree->threads = proc_list_threads(tree, &tree->thread_count);
}

char *process_tree_sweep_command(const char *mark) {
    /* One may fork between being listed and being killed, so it goes on until two rounds find nobody new. */
    return xprintf("killed=' ' quiet=\n"
                   "while [ \"$quiet\" != .. ]; do quiet=$quiet.\n"
                   "  for one in $(grep -lsF -e %s -e ' %ju ' /proc/[0-9]*/limits /proc/[0-9]*/environ); do\n"
                   "    one=${one#/proc/}; one=${one%%/*}\n"
                   "    case $killed in *\" $one \"*) continue ;; esac\n"
                   "    kill -s KILL -- \"-$one\" \"$one\"; killed=\"$killed$one \" quiet=\n"
                   "  done\n"
                   "done",
                   mark, (uintmax_t)limit_for(mark));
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
