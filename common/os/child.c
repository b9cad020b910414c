#include "common/os/child.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "common/embedded/embedded.h"
#include "common/os/clock.h"
#include "common/os/entropy.h"
#include "common/os/lock.h"
#include "common/util/alloc.h"
#include "common/util/rng.h"

static void close_fd(int *fd) {
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

static bool open_pipe(int ends[2]) {
    return pipe(ends) == 0 && fcntl(ends[0], F_SETFD, FD_CLOEXEC) == 0 &&
           fcntl(ends[1], F_SETFD, FD_CLOEXEC) == 0;
}

/* This process's environment, in which `additions` add or replace variables. The caller frees the array, but
 * not its strings. */
static char **merged_environment(const Strings *additions) {
    char **merged = NULL;
    size_t count = 0;
    for (char **entry = environ; *entry; entry++)
        *PUSH(merged, count) = *entry;
    for (size_t i = 0; i < additions->count; i++) {
        char *addition = additions->items[i];
        size_t at = 0;
        while (at < count && strncmp(merged[at], addition, strcspn(addition, "=") + 1) != 0)
            at++;
        if (at < count)
            merged[at] = addition;
        else
            *PUSH(merged, count) = addition;
    }
    *PUSH(merged, count) = NULL;
    return merged;
}

static Strings added_variables(const ChildSpec *spec, const char *tag) {
    Strings additions = {0};
    if (spec->env)
        strings_add_all(&additions, spec->env);
    char *locks = locks_variable();
    if (locks)
        strings_adopt(&additions, locks);
    if (tag)
        strings_adopt(&additions, xprintf("%s=1", tag));
    return additions;
}

/* Starts the command, and returns its id or -1. `tag` is NULL for a guardian, which inherits this process's
 * locks. A descriptor of -1 becomes /dev/null. This uses posix_spawn, which is much cheaper than fork,
 * because comparisons restart their targets often. */
static pid_t spawn(const ChildSpec *spec, const char *tag, int input_fd, int output_fd) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    const int sources[] = {input_fd, output_fd, spec->log_fd};
    for (int fd = 0; fd < 3; fd++)
        if (sources[fd] >= 0)
            posix_spawn_file_actions_adddup2(&actions, sources[fd], fd);
        else
            posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
    size_t lock_count = 0;
    const int *locks = locks_held(&lock_count);
    for (size_t i = 0; !tag && i < lock_count; i++)
        posix_spawn_file_actions_adddup2(&actions, locks[i], locks[i]);
    if (spec->folder)
        posix_spawn_file_actions_addchdir_np(&actions, spec->folder);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t ignored_here;
    sigemptyset(&ignored_here);
    sigaddset(&ignored_here, SIGPIPE);
    sigaddset(&ignored_here, SIGXFSZ);
    posix_spawnattr_setsigdefault(&attributes, &ignored_here);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);

    pid_t pid = -1;
    Strings additions = added_variables(spec, tag);
    char **environment = merged_environment(&additions);
    process_tree_pass_tag(tag);
    int failure = posix_spawn(&pid, "/bin/sh", &actions, &attributes,
                              (char *[]){"sh", "-c", (char *)spec->command, NULL}, environment);
    process_tree_pass_tag(NULL);
    free(environment);
    strings_release(&additions);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    errno = failure;
    return failure ? -1 : pid;
}

static bool start_guardian(Child *child) {
    int lifeline[2] = {-1, -1};
    char *sweep = process_tree_sweep_command(child->tag),
         *command = xprintf("%s%s", embedded_text("common/os/scripts/guardian.sh"), sweep);
    if (open_pipe(lifeline))
        child->guardian = spawn(&(ChildSpec){.command = command, .log_fd = -1}, NULL, lifeline[0], -1);
    free(command);
    free(sweep);
    close_fd(&lifeline[0]);
    child->lifeline_fd = lifeline[1];
    return child->guardian > 0;
}

static int reap(pid_t pid) {
    int status = -1;
    while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
        continue;
    return status;
}

static void release(Child *child) {
    if (child->guardian > 0) {
        kill(child->guardian, SIGKILL);
        reap(child->guardian);
    }
    close_fd(&child->input_fd);
    close_fd(&child->output_fd);
    close_fd(&child->lifeline_fd);
    process_tree_release(&child->tree);
    free(child->groups);
    *child = (Child){0};
}

static bool has_group(const Child *child, pid_t group) {
    for (size_t i = 0; i < child->group_count; i++)
        if (child->groups[i] == group)
            return true;
    return false;
}

static void add_group(Child *child, pid_t group) {
    *PUSH(child->groups, child->group_count) = group;
    dprintf(child->lifeline_fd, "%d\n", (int)group);
}

bool child_start(Child *child, const ChildSpec *spec, Error *err) {
    int input[2] = {-1, -1}, output[2] = {-1, -1};
    bool ok =
        !spec->piped || (open_pipe(input) && open_pipe(output) && fcntl(input[1], F_SETFL, O_NONBLOCK) == 0 &&
                         fcntl(output[0], F_SETFL, O_NONBLOCK) == 0);
    *child = (Child){.lifeline_fd = -1, .input_fd = input[1], .output_fd = output[0]};
    snprintf(child->tag, sizeof child->tag, "TOKPACE_CHILD_%016" PRIX64, entropy_bits());
    if (ok && start_guardian(child))
        child->pid = spawn(spec, child->tag, input[0], spec->piped ? output[1] : spec->log_fd);
    ok = child->pid > 0 || FAIL_ERRNO(err, "cannot start a process");
    close_fd(&input[0]);
    close_fd(&output[1]);
    if (ok)
        add_group(child, child->pid);
    else
        release(child);
    return ok;
}

void child_scan(Child *child) {
    if (child->pid <= 0)
        return;
    process_tree_scan(&child->tree, child->pid, child->tag);
    for (size_t i = 0; i < child->tree.count; i++) {
        pid_t group = getpgid(child->tree.pids[i]);
        if (group > 1 && group != getpgrp() && !has_group(child, group))
            add_group(child, group);
    }
}

static void signal_groups(const Child *child, int number) {
    for (size_t i = 0; i < child->group_count; i++)
        kill(-child->groups[i], number);
}

/* A signal to a process is taken by one of its threads, and the others keep running until that thread gets a
 * CPU, which can take milliseconds. So each thread gets a signal of its own. The signal to the groups covers
 * the processes that the scan has not seen. */
void child_freeze(Child *child) {
    ProcessTree *tree = &child->tree;
    size_t kept = 0;
    pid_t checked_process = 0;
    for (size_t i = 0; i < tree->thread_count; i++) {
        const Thread *thread = &tree->threads[i];
        /* Stop only processes in the child's groups, because only those will be thawed. A process id may also
         * have been reused by an unrelated process. */
        if (thread->process != checked_process && has_group(child, getpgid(thread->process)))
            checked_process = thread->process;
        if (thread->process == checked_process && process_tree_stop_thread(thread))
            tree->threads[kept++] = *thread;
    }
    tree->thread_count = kept;
    signal_groups(child, SIGSTOP);
}

void child_settle(const Child *child) {
    int64_t deadline_ns = clock_now_ns() + 20 * NS_PER_MS;
    do
        nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
    while (process_tree_is_running(&child->tree) && clock_now_ns() < deadline_ns);
}

void child_thaw(const Child *child) {
    signal_groups(child, SIGCONT);
}

static void describe_end(const siginfo_t *info, Buf *how) {
    int by_signal = 0;
    if (info->si_code != CLD_EXITED)
        by_signal = info->si_status;
    else if (info->si_status > 128 && info->si_status < 160)
        by_signal = info->si_status - 128; /* a shell reports its command's death by signal N as 128 + N */
    if (by_signal)
        buf_printf(how, "crashed with signal %d (%s)", by_signal, strsignal(by_signal));
    else
        buf_printf(how, "exited with status %d", info->si_status);
}

bool child_ended(const Child *child, int64_t timeout_ns, Buf *how) {
    int64_t deadline_ns = clock_now_ns() + timeout_ns;
    for (long sleep_ns = 2 * NS_PER_MS;; sleep_ns = MIN(2 * sleep_ns, 20 * NS_PER_MS)) {
        /* The child is not reaped here. While it is a zombie, the id of its group cannot be given to another
         * group. */
        siginfo_t info = {0};
        if (waitid(P_PID, (id_t)child->pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0)
            return errno == ECHILD;
        if (info.si_pid && how)
            describe_end(&info, how);
        if (info.si_pid || clock_now_ns() >= deadline_ns)
            return info.si_pid != 0;
        nanosleep(&(struct timespec){.tv_nsec = sleep_ns}, NULL);
    }
}

void child_ask_to_end(Child *child) {
    child_scan(child);
    signal_groups(child, SIGTERM);
    child_thaw(child);
}

static bool stop(Child *child, int64_t timeout_ns, bool with_daemons) {
    if (child->pid <= 0)
        return false;
    close_fd(&child->input_fd);
    child_thaw(child);
    if (!child_ended(child, timeout_ns, NULL)) {
        child_ask_to_end(child);
        child_ended(child, 500 * NS_PER_MS, NULL);
    }
    signal_groups(child, SIGKILL);
    /* A descendant may have moved to a group of its own since the latest scan, so scan until no new group
     * appears. */
    for (size_t known = 0; with_daemons && known < child->group_count;) {
        known = child->group_count;
        child_scan(child);
        signal_groups(child, SIGKILL);
    }
    int status = reap(child->pid);
    release(child);
    return status == 0;
}

bool child_stop(Child *child, int64_t timeout_ns) {
    return stop(child, timeout_ns, true);
}

bool child_capture(const char *command, const char *folder, Buf *output) {
    Child child;
    Error ignored;
    if (!child_start(&child, &(ChildSpec){command, folder, .log_fd = -1, .piped = true}, &ignored))
        return false;
    close_fd(&child.input_fd);
    char piece[4096];
    while (poll(&(struct pollfd){child.output_fd, POLLIN, 0}, 1, -1) > 0) {
        ssize_t size = read(child.output_fd, piece, sizeof piece);
        if (size <= 0)
            break;
        buf_add(output, piece, (size_t)size);
    }
    return stop(&child, NS_PER_S, false);
}
