#include "common/os/proc_linux.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/util/alloc.h"

int proc_open(pid_t pid, const char *name, int mode) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", (int)pid, name);
    return open(path, mode | O_CLOEXEC);
}

void proc_read(int fd, ProcFile *file) {
    ssize_t size = fd < 0 ? 0 : read(fd, file->text, sizeof file->text - 1);
    file->text[size > 0 ? size : 0] = '\0';
    if (fd >= 0)
        close(fd);
}

char *proc_stat_after_name(ProcFile *file) {
    char *at = strrchr(file->text, ')');
    return at && strlen(at) > 3 ? at + 2 : NULL;
}

void proc_read_stat(pid_t pid, int64_t fields[STAT_FIELDS]) {
    ProcFile file;
    proc_read(proc_open(pid, "stat", O_RDONLY), &file);
    char *state = proc_stat_after_name(&file), *at = state ? state + 1 : NULL;
    for (size_t field = STAT_PARENT; field < STAT_FIELDS; field++)
        fields[field] = at ? strtoll(at, &at, 10) : 0;
}

void proc_read_thread_file(const Thread *thread, const char *name, ProcFile *file) {
    char path[48];
    snprintf(path, sizeof path, "task/%d/%s", (int)thread->id, name);
    proc_read(proc_open(thread->process, path, O_RDONLY), file);
}

DIR *proc_open_folder(pid_t pid, const char *name) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", (int)pid, name);
    return opendir(path);
}

Thread *proc_list_threads(const ProcessTree *tree, size_t *count) {
    Thread *threads = NULL;
    for (size_t i = 0; i < tree->count; i++) {
        DIR *tasks = proc_open_folder(tree->pids[i], "task");
        if (!tasks)
            continue;
        for (const struct dirent *entry = readdir(tasks); entry; entry = readdir(tasks))
            if (entry->d_name[0] != '.')
                *PUSH(threads, *count) =
                    (Thread){.process = tree->pids[i], .id = (pid_t)strtol(entry->d_name, NULL, 10)};
        closedir(tasks);
    }
    return threads;
}
