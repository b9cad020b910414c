/* Runs a shell command in a process group of its own, and can freeze, thaw and stop it with all its
 * descendants.
 *
 * Each child has a guardian: a small shell process that waits for this process to die, in any way. The
 * guardian then kills the child's groups and every process that inherited the child's tag, so that no
 * descendant is left running or frozen. The guardian keeps this process's locks until it has done so.
 *
 * Call child_start, then any of the other functions, then child_stop. A zeroed Child is a stopped one. */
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
    /* Connects standard input and output to pipes. Otherwise the input is empty, and the output goes to the
     * log. */
    bool piped;
} ChildSpec;

typedef struct {
    pid_t pid; /* also the group's id */
    pid_t guardian;
    /* The name of an environment variable that descendants inherit. All tags are equally long. */
    char tag[32];
    int lifeline_fd;         /* the pipe to the guardian, whose closing tells it that this process has died */
    int input_fd, output_fd; /* non-blocking; -1 unless piped */
    ProcessTree tree;        /* as of the latest child_scan */
    pid_t *groups;           /* every process group in which a descendant was seen */
    size_t group_count;
} Child;

bool child_start(Child *child, const ChildSpec *spec, Error *err);
/* Updates the list of the child's descendants. That may read the whole process table. */
void child_scan(Child *child);
/* Stops the child with SIGSTOP. No thread that the latest scan saw runs its own code after this returns. */
void child_freeze(Child *child);
/* Waits, for 20 ms at most, until the threads of a frozen child have also left the run queues. */
void child_settle(const Child *child);
void child_thaw(const Child *child);
/* Whether the command has ended, waiting up to `timeout_ns`. If it has, `how` (which may be NULL)
 * gets words such as "exited with status 3". */
bool child_ended(const Child *child, int64_t timeout_ns, Buf *how);
/* Sends SIGTERM. That is for a command that does not end when its input is closed. */
void child_ask_to_end(Child *child);
/* Closes the child's input, gives it `timeout_ns` to end, and then kills every descendant. Returns whether
 * the command's status was 0. */
bool child_stop(Child *child, int64_t timeout_ns);

/* Runs a command to its end and collects its standard output. Returns false if the command failed. A daemon
 * that the command starts is left running, because git starts daemons for the user's repository. */
bool child_capture(const char *command, const char *folder, Buf *output);
