/* Finds a process and its descendants, which are the tree's members, and reads what they use. Each operating
 * system has its own implementation. A zeroed ProcessTree is empty. */
#pragma once

#include "common/util/buf.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct {
    pid_t process, id;
    /* The time on a CPU, and that time plus the time spent waiting for a CPU. Both are exact only while the
     * thread is stopped. */
    int64_t running_ns, busy_ns;
} Thread;

typedef struct {
    pid_t *pids;
    size_t count;
    Thread *threads; /* grouped by process, oldest first; their times are not filled in */
    size_t thread_count;
} ProcessTree;

/* The time that a tree has used so far. The caller frees `threads`. */
typedef struct {
    Thread *threads; /* none if the system has no times for single threads */
    size_t count;
    int64_t cpu_ns;
} Activity;

/* Finds the members again. An orphan that has left the root's process group is recognised by `tag`, the name
 * of a variable in its environment. A scan may read the whole process table, so do it seldom, and between
 * requests. */
void process_tree_scan(ProcessTree *tree, pid_t root, const char *tag);
bool process_tree_holds(const ProcessTree *tree, pid_t pid);
/* Makes the processes that are started after this call also carry `tag` in a place that survives a cleared
 * environment, if the system has such a place. NULL stops that. */
void process_tree_pass_tag(const char *tag);
/* A shell command, to be freed, that kills every process that carries `tag`. */
char *process_tree_sweep_command(const char *tag);
/* Sends SIGSTOP to this particular thread, which stops its whole process. Returns false if the thread has
 * ended. */
bool process_tree_stop_thread(const Thread *thread);
/* The CPU that the thread last ran on. */
size_t process_tree_thread_cpu(const Thread *thread);
/* Whether any of the tree's threads is on a CPU or waiting for one. */
bool process_tree_is_running(const ProcessTree *tree);

/* The CPU time of the members, and of the children that they have waited for. 0 for an empty tree. */
int64_t process_tree_cpu_ns(const ProcessTree *tree);
/* The CPU time of the tree and of each thread, including threads that were started after the scan. */
Activity process_tree_activity(const ProcessTree *tree);
/* The members' totals so far: CPU time, time spent waiting for a CPU, and page faults that read the disk. */
typedef struct {
    int64_t cpu_ns, queued_ns, major_faults;
} Usage;

Usage process_tree_usage(const ProcessTree *tree);
/* Adds the programs and libraries that the members have mapped, each once. */
void process_tree_code(const ProcessTree *tree, Strings *paths);
/* The sum of each member's peak resident memory since it started. 0 for an empty tree. */
int64_t process_tree_peak_bytes(const ProcessTree *tree);
/* The resident memory that is mapped from files, which other processes can share. */
int64_t process_tree_mapped_bytes(const ProcessTree *tree);
/* The memory in use now that is not mapped from files, swapped out or not. */
int64_t process_tree_private_bytes(const ProcessTree *tree);
/* Makes each peak start again from the memory in use now. */
void process_tree_reset_peak(const ProcessTree *tree);
/* The path, to be freed, of a file that a member has open and that starts with one of `prefixes`; or NULL.
 * The list ends with NULL. */
char *process_tree_open_file(const ProcessTree *tree, const char *const *prefixes);
/* Whether a member is listening on this TCP port. */
bool process_tree_listens(const ProcessTree *tree, unsigned port);
void process_tree_release(ProcessTree *tree);
