#include "common/base/process_tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"

/* Fields of /proc/PID/stat, counted from 1. */
enum { STAT_PARENT = 4, STAT_GROUP = 5, STAT_CHILD_USER = 16, STAT_CHILD_SYSTEM = 17, STAT_FIELDS };

typedef struct {
    char text[4096];
} ProcFile;

static int open_proc(pid_t pid, const char *name, int mode) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", (int)pid, name);
    return open(path, mode | O_CLOEXEC);
}

/* Closes `fd`. Leaves the text empty if the file did not open, as when its process has gone. */
static void read_file(int fd, ProcFile *file) {
    ssize_t size = fd < 0 ? 0 : read(fd, file->text, sizeof file->text - 1);
    file->text[size > 0 ? size : 0] = '\0';
    if (fd >= 0)
        close(fd);
}

static void read_stat(pid_t pid, int64_t fields[STAT_FIELDS]) {
    ProcFile file;
    read_file(open_proc(pid, "stat", O_RDONLY), &file);
    /* The name may hold spaces and brackets. The one-letter state follows it. */
    char *at = strrchr(file.text, ')');
    at = at && strlen(at) > 3 ? at + 3 : NULL;
    for (size_t field = STAT_PARENT; field < STAT_FIELDS; field++)
        fields[field] = at ? strtoll(at, &at, 10) : 0;
}

static bool holds(const ProcessTree *tree, pid_t pid) {
    for (size_t i = 0; i < tree->count; i++)
        if (tree->pids[i] == pid)
            return true;
    return false;
}

/* The group finds orphans, and the parent finds those that made a group of their own. Ids must come in
 * the order in which they were given out, so that a parent is seen before its child. */
static void consider(ProcessTree *tree, pid_t root, pid_t pid) {
    clockid_t clock;
    /* A thread's id has no process clock. */
    if (clock_getcpuclockid(pid, &clock) != 0)
        return;
    int64_t fields[STAT_FIELDS];
    read_stat(pid, fields);
    if (fields[STAT_GROUP] == root || holds(tree, (pid_t)fields[STAT_PARENT]))
        *PUSH(tree->pids, tree->count) = pid;
}

static void consider_listed(ProcessTree *tree, pid_t root, pid_t first, pid_t last) {
    DIR *processes = opendir("/proc");
    if (!processes)
        return;
    for (const struct dirent *entry; (entry = readdir(processes));) {
        long pid = strtol(entry->d_name, NULL, 10);
        if (pid >= first && pid <= last)
            consider(tree, root, (pid_t)pid);
    }
    closedir(processes);
}

static pid_t newest_pid(void) {
    ProcFile file;
    read_file(open("/proc/loadavg", O_RDONLY | O_CLOEXEC), &file);
    const char *last = strrchr(file.text, ' ');
    return last ? (pid_t)strtol(last, NULL, 10) : 0;
}

void process_tree_scan(ProcessTree *tree, pid_t root) {
    enum { FEW_IDS = 256 };
    process_tree_release(tree);
    /* Every process descends from 0, and callers send signals to what is found. */
    if (root <= 0)
        return;
    /* Soon after a start, trying the ids given out since costs much less than listing every process. */
    pid_t newest = newest_pid();
    if (newest >= root && newest - root < FEW_IDS) {
        for (pid_t pid = root; pid <= newest; pid++)
            consider(tree, root, pid);
        return;
    }
    consider_listed(tree, root, root, INT32_MAX);
    bool wrapped_around = newest < root;
    if (wrapped_around)
        consider_listed(tree, root, 1, root - 1);
}

int64_t process_tree_cpu_ns(const ProcessTree *tree) {
    int64_t total_ns = 0, tick_ns = NS_PER_S / sysconf(_SC_CLK_TCK);
    for (size_t i = 0; i < tree->count; i++) {
        /* The clock counts nanoseconds, where stat has only ticks of 10 ms. */
        clockid_t clock;
        struct timespec used;
        if (clock_getcpuclockid(tree->pids[i], &clock) == 0 && clock_gettime(clock, &used) == 0)
            total_ns += used.tv_sec * NS_PER_S + used.tv_nsec;
        int64_t fields[STAT_FIELDS];
        read_stat(tree->pids[i], fields);
        total_ns += (fields[STAT_CHILD_USER] + fields[STAT_CHILD_SYSTEM]) * tick_ns;
    }
    return total_ns;
}

int64_t process_tree_peak_bytes(const ProcessTree *tree) {
    static const char KEY[] = "\nVmHWM:";
    int64_t total = 0;
    for (size_t i = 0; i < tree->count; i++) {
        ProcFile file;
        read_file(open_proc(tree->pids[i], "status", O_RDONLY), &file);
        const char *line = strstr(file.text, KEY);
        total += line ? 1024 * strtoll(line + strlen(KEY), NULL, 10) : 0;
    }
    return total;
}

void process_tree_reset_peak(const ProcessTree *tree) {
    for (size_t i = 0; i < tree->count; i++) {
        int fd = open_proc(tree->pids[i], "clear_refs", O_WRONLY);
        if (fd >= 0) {
            dprintf(fd, "5");
            close(fd);
        }
    }
}

void process_tree_release(ProcessTree *tree) {
    free(tree->pids);
    *tree = (ProcessTree){0};
}
