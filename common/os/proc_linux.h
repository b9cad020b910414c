/* Reading a process's files in /proc. A process that has gone gives empty texts and zeros. */
#pragma once

#include <dirent.h>

#include "common/os/process_tree.h"

/* Fields of /proc/PID/stat, counted from 1. */
enum {
    STAT_PARENT = 4,
    STAT_GROUP = 5,
    STAT_MAJOR_FAULTS = 12,
    STAT_CHILD_USER = 16,
    STAT_CHILD_SYSTEM = 17,
    STAT_SIZE = 23,
    STAT_ENVIRONMENT_END = 51,
    STAT_FIELDS
};

typedef struct {
    char text[4096];
} ProcFile;

int proc_open(pid_t pid, const char *name, int mode);
/* Closes `fd`. Leaves the text empty if the file did not open, as when its process has gone. */
void proc_read(int fd, ProcFile *file);
/* What follows the name, which may hold spaces and brackets: the one-letter state, and then numbers. */
char *proc_stat_after_name(ProcFile *file);
void proc_read_stat(pid_t pid, int64_t fields[STAT_FIELDS]);
void proc_read_thread_file(const Thread *thread, const char *name, ProcFile *file);
DIR *proc_open_folder(pid_t pid, const char *name);
Thread *proc_list_threads(const ProcessTree *tree, size_t *count);
