/* CPU time and memory of a process and its descendants. Each operating system has its own implementation.
 * A zeroed ProcessTree is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct {
    pid_t *pids;
    size_t count;
} ProcessTree;

/* Finds the members anew. That may read the whole process table, so it is done between requests, and seldom.
 */
void process_tree_scan(ProcessTree *tree, pid_t root);
/* Of the members and the children that they have waited for. 0 for an empty tree. */
int64_t process_tree_cpu_ns(const ProcessTree *tree);
/* The sum of each member's peak resident memory since it started. 0 for an empty tree. */
int64_t process_tree_peak_bytes(const ProcessTree *tree);
/* Makes each peak start again from the memory in use now. */
void process_tree_reset_peak(const ProcessTree *tree);
void process_tree_release(ProcessTree *tree);
