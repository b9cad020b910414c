/* A process and its descendants: who they are, and what they use. Each operating system has its own
 * implementation. A zeroed ProcessTree is empty. */
#pragma once

#include "common/util/buf.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct {
    pid_t process, id;
    /* On a CPU, and that or queued for one. They are exact only while the thread is stopped. */
    int64_t running_ns, busy_ns;
} Thread;

typedef struct {
    pid_t *pids;
    size_t count;
    Thread *threads; /* by process, oldest first; without their times */
    size_t thread_count;
} ProcessTree;

/* The time that a tree has used so far. The caller frees `threads`. */
typedef struct {
    Thread *threads; /* none if the system does not tell */
    size_t count;
    int64_t cpu_ns;
} Activity;

/* Finds the members anew. An orphan that has left the root's group is known by `mark`, a variable's name in
 * its environment. That may read the whole process table, so it is done between requests, and seldom. */
void process_tree_scan(ProcessTree *tree, pid_t root, const char *mark);
bool process_tree_holds(const ProcessTree *tree, pid_t pid);
/* Where the system has a way, processes that are started from here on also carry `mark` in a place that
 * outlasts their environment. NULL ends that. */
void process_tree_pass_mark(const char *mark);
/* A shell command, to be freed, that kills every process that carries `mark`. */
char *process_tree_sweep_command(const char *mark);
/* Sends SIGSTOP to this very thread, which stops its whole process. False if it has gone. */
bool process_tree_stop_thread(const Thread *thread);
/* The CPU that it ran on last. */
size_t process_tree_thread_cpu(const Thread *thread);
/* Whether any of its threads is on a CPU or queued for one. */
bool process_tree_is_running(const ProcessTree *tree);

/* Of the members and the children that they have waited for. 0 for an empty tree. */
int64_t process_tree_cpu_ns(const ProcessTree *tree);
/* Includes the threads that the members have made since the scan. */
Activity process_tree_activity(const ProcessTree *tree);
/* What the members have used, and lost to others and to the disk, so far. */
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
/* Whether a member is what listens on this TCP port. */
bool process_tree_listens(const ProcessTree *tree, unsigned port);
void process_tree_release(ProcessTree *tree);
