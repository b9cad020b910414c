/* Reads a process's files in /proc. A process that has ended gives empty texts and zeros. */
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
/* Reads the file and closes `fd`. The text is empty if `fd` is -1, as when the process has ended. */
void proc_read(int fd, ProcFile *file);
/* The part of a stat file after the process's name: the one-letter state, and then numbers. The name itself
 * may hold spaces and brackets. */
char *proc_stat_after_name(ProcFile *file);
void proc_read_stat(pid_t pid, int64_t fields[STAT_FIELDS]);
void proc_read_thread_file(const Thread *thread, const char *name, ProcFile *file);
DIR *proc_open_folder(pid_t pid, const char *name);
Thread *proc_list_threads(const ProcessTree *tree, size_t *count);
