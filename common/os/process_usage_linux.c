/* Reads what a process tree's members use on Linux: time, memory, code, files and ports. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "common/os/clock.h"
#include "common/os/file.h"
#include "common/os/proc_linux.h"
#include "common/util/alloc.h"
#include "common/util/text.h"

int64_t process_tree_cpu_ns(const ProcessTree *tree) {
    int64_t total_ns = 0, tick_ns = NS_PER_S / sysconf(_SC_CLK_TCK);
    for (size_t i = 0; i < tree->count; i++) {
        /* The process clock counts nanoseconds, while the stat file has only ticks of 10 ms. */
        clockid_t clock;
        struct timespec used;
        if (clock_getcpuclockid(tree->pids[i], &clock) == 0 && clock_gettime(clock, &used) == 0)
            total_ns += used.tv_sec * NS_PER_S + used.tv_nsec;
        int64_t fields[STAT_FIELDS];
        proc_read_stat(tree->pids[i], fields);
        total_ns += (fields[STAT_CHILD_USER] + fields[STAT_CHILD_SYSTEM]) * tick_ns;
    }
    return total_ns;
}

Activity process_tree_activity(const ProcessTree *tree) {
    Activity activity = {.cpu_ns = process_tree_cpu_ns(tree)};
    activity.threads = proc_list_threads(tree, &activity.count);
    bool has_times = false;
    for (Thread *thread = activity.threads; thread < activity.threads + activity.count; thread++) {
        ProcFile file;
        proc_read_thread_file(thread, "schedstat", &file);
        char *at = file.text;
        thread->running_ns = strtoll(at, &at, 10);
        thread->busy_ns = thread->running_ns + strtoll(at, NULL, 10);
        if (thread->running_ns > 0)
            has_times = true;
    }
    /* A kernel without scheduler statistics gives only zeros. */
    if (!has_times)
        activity.count = 0;
    return activity;
}

Usage process_tree_usage(const ProcessTree *tree) {
    Activity activity = process_tree_activity(tree);
    Usage usage = {.cpu_ns = activity.cpu_ns};
    for (size_t i = 0; i < activity.count; i++)
        usage.queued_ns += activity.threads[i].busy_ns - activity.threads[i].running_ns;
    for (size_t i = 0; i < tree->count; i++) {
        int64_t fields[STAT_FIELDS];
        proc_read_stat(tree->pids[i], fields);
        usage.major_faults += fields[STAT_MAJOR_FAULTS];
    }
    free(activity.threads);
    return usage;
}

void process_tree_code(const ProcessTree *tree, Strings *paths) {
    for (size_t i = 0; i < tree->count; i++) {
        char *name = xprintf("/proc/%d/maps", (int)tree->pids[i]);
        Buf maps = {0};
        file_read(name, (size_t)64 << 20, &maps, &(Error){0});
        for (char *rest = maps.data; rest;) {
            const char *line = strsep(&rest, "\n");
            const char *path = strchr(line, '/');
            if (path && strstr(line, " r-xp ") && !strings_contain(paths, path))
                strings_add(paths, path);
        }
        buf_release(&maps);
        free(name);
    }
}

static int64_t status_bytes(const ProcessTree *tree, const char *key) {
    int64_t total = 0;
    for (size_t i = 0; i < tree->count; i++) {
        ProcFile file;
        proc_read(proc_open(tree->pids[i], "status", O_RDONLY), &file);
        const char *line = strstr(file.text, key);
        total += line ? 1024 * strtoll(line + strlen(key), NULL, 10) : 0;
    }
    return total;
}

int64_t process_tree_peak_bytes(const ProcessTree *tree) {
    return status_bytes(tree, "\nVmHWM:");
}

int64_t process_tree_mapped_bytes(const ProcessTree *tree) {
    return status_bytes(tree, "\nRssFile:");
}

int64_t process_tree_private_bytes(const ProcessTree *tree) {
    return status_bytes(tree, "\nRssAnon:") + status_bytes(tree, "\nRssShmem:") +
           status_bytes(tree, "\nVmSwap:");
}

void process_tree_reset_peak(const ProcessTree *tree) {
    for (size_t i = 0; i < tree->count; i++) {
        int fd = proc_open(tree->pids[i], "clear_refs", O_WRONLY);
        if (fd >= 0) {
            dprintf(fd, "5"); /* the command that resets VmHWM */
            close(fd);
        }
    }
}

char *process_tree_open_file(const ProcessTree *tree, const char *const *prefixes) {
    char *found = NULL;
    for (size_t i = 0; !found && i < tree->count; i++) {
        DIR *files = proc_open_folder(tree->pids[i], "fd");
        if (!files)
            continue;
        for (const struct dirent *entry = readdir(files); entry && !found; entry = readdir(files)) {
            char path[256];
            ssize_t length = readlinkat(dirfd(files), entry->d_name, path, sizeof path - 1);
            path[MAX(length, 0)] = '\0';
            for (const char *const *prefix = prefixes; !found && *prefix; prefix++)
                found = text_after(path, *prefix) ? xstrdup(path) : NULL;
        }
        closedir(files);
    }
    return found;
}

bool process_tree_listens(const ProcessTree *tree, unsigned port) {
    static const char *const TABLES[] = {"/proc/net/tcp", "/proc/net/tcp6"};
    static const char LISTENING[] = "0A";
    enum { LOCAL_ADDRESS = 1, STATE = 3, INODE = 9 };
    char suffix[16], line[512], *found = NULL;
    snprintf(suffix, sizeof suffix, ":%04X", port);
    for (size_t i = 0; !found && i < COUNT_OF(TABLES); i++) {
        FILE *table = fopen(TABLES[i], "re");
        while (table && !found && fgets(line, sizeof line, table)) {
            Strings fields = {0};
            strings_split(&fields, line, " ");
            if (fields.count > INODE && text_ends_with(fields.items[LOCAL_ADDRESS], suffix) &&
                text_equal(fields.items[STATE], LISTENING)) {
                snprintf(line, sizeof line, "socket:[%s]", fields.items[INODE]);
                found = process_tree_open_file(tree, (const char *const[]){line, NULL});
            }
            strings_release(&fields);
        }
        if (table)
            fclose(table);
    }
    bool listens = found != NULL;
    free(found);
    return listens;
}
