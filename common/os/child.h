/* A shell command in a process group of its own. If this process dies in any way, a guardian process ends
 * that group and every process that has inherited the child's mark, so no descendant is left running or
 * frozen. It holds this process's locks until then.
 *
 * Order: child_start, any of the others, child_stop. A zeroed Child is a stopped one. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "common/os/process_tree.h"
#include "common/util/buf.h"
#include "common/util/shell.h"

typedef struct {
    const char *command; /* run by sh -c */
    const char *folder;  /* NULL for the current one */
    const Strings *env;  /* NAME=VALUE additions, or NULL */
    int log_fd;          /* receives standard error; -1 discards it */
    bool piped;          /* otherwise standard input is empty, and standard output goes to the log */
} ChildSpec;

typedef struct {
    pid_t pid; /* also the group's id */
    pid_t guardian;
    char mark[32]; /* a variable in its environment; every mark has the same length */
    int lifeline_fd;
    int input_fd, output_fd; /* non-blocking; -1 unless piped */
    ProcessTree tree;        /* as of the latest child_scan */
    pid_t *groups;           /* every one that a descendant was seen in */
    size_t group_count;
} Child;

bool child_start(Child *child, const ChildSpec *spec, Error *err);
/* Finds its descendants anew, which may read the whole process table. */
void child_scan(Child *child);
/* None of the threads that the latest scan saw runs its own code after this returns. */
void child_freeze(Child *child);
/* Waits, briefly at most, until the threads of a frozen child have also left the CPUs' queues. */
void child_settle(const Child *child);
void child_thaw(const Child *child);
/* Whether the command has ended, waiting up to `patience_ns`. If it has, `how` (which may be NULL)
 * gets words such as "exited with status 3". */
bool child_ended(const Child *child, int64_t patience_ns, Buf *how);
/* Sends SIGTERM, for a command that does not end with its input. */
void child_ask_to_end(Child *child);
/* Closes its input, gives it `patience_ns` to end, then kills every descendant. Returns whether it had ended
 * by itself with status 0. */
bool child_stop(Child *child, int64_t patience_ns);

/* Runs a command to its end and collects its standard output. False if it failed. A daemon that it starts is
 * left alone, as git's in the user's repository must be. */
bool child_capture(const char *command, const char *folder, Buf *output);
