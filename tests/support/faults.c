/* A library to preload, which kills a program or fills its disk at a chosen system call. Its children are
 * left alone.
 *
 * FAULT_TRACE        A file to which the name of each call is written.
 * FAULT_AT           "NAME N" chooses the Nth call of that name, counting from 1.
 * FAULT_KILL_US      SIGKILL comes this many microseconds after the chosen call. With 0, it comes at once.
 * FAULT_FULL_FOLDER  From the chosen call on, no file under this folder can grow.
 * FAULT_FULL_IF      While this file exists, that folder is full too, and every disk reports no room. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

static bool chosen_call_reached;
static int trace_fd = -1;

__attribute__((constructor)) static void set_up(void) {
    const char *trace = getenv("FAULT_TRACE");
    unsetenv("LD_PRELOAD");
    if (trace)
        trace_fd = open(trace, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
}

static void kill_after(long us) {
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    if (!us || timer_create(CLOCK_MONOTONIC, &event, &timer) != 0)
        raise(SIGKILL);
    else
        timer_settime(timer, 0, &(struct itimerspec){.it_value = {us / 1000000, us % 1000000 * 1000}}, NULL);
}

static void count(const char *name) {
    static long calls;
    const char *at = getenv("FAULT_AT"), *delay = getenv("FAULT_KILL_US");
    size_t length = strlen(name);
    if (gettid() != getpid())
        return;
    if (trace_fd >= 0)
        dprintf(trace_fd, "%s\n", name);
    if (!at || strncmp(at, name, length) != 0 || at[length] != ' ')
        return;
    calls++;
    if (calls != strtol(at + length, NULL, 10))
        return;
    chosen_call_reached = true;
    if (delay)
        kill_after(strtol(delay, NULL, 10));
}

static bool full_file_exists(void) {
    const char *path = getenv("FAULT_FULL_IF");
    return path && access(path, F_OK) == 0;
}

/* Whether a write must fail for lack of room, in which case errno is set. `end` is the offset at which the
 * write ends, or 0 for a write that appends. Only a file with `name_part` in its path is affected. */
static bool is_full(int fd, off_t end, const char *name_part) {
    const char *folder = getenv("FAULT_FULL_FOLDER");
    char link[32], path[4096] = "";
    struct stat status;
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (!folder || !(chosen_call_reached || full_file_exists()))
        return false;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    bool grows = !end || end > status.st_size;
    if (!grows || readlink(link, path, sizeof path - 1) < 0)
        return false;
    if (strncmp(path, folder, strlen(folder)) != 0 || !strstr(path, name_part))
        return false;
    errno = ENOSPC;
    return true;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved. */
ssize_t write(int fd, const void *bytes, size_t size) {
    count("write");
    return is_full(fd, 0, "") ? -1 : REAL(write)(fd, bytes, size);
}

ssize_t pwrite64(int fd, const void *bytes, size_t size, off64_t at) {
    count("pwrite");
    return is_full(fd, at + (off64_t)size, "") ? -1 : REAL(pwrite64)(fd, bytes, size, at);
}

/* A preloaded library cannot catch the writes that stdio makes, so a file written that way fails at its
 * fsync, as it may on NFS. */
int fsync(int fd) {
    count("fsync");
    return is_full(fd, 0, ".partial") ? -1 : 0;
}

/* Neither fsync nor fdatasync really waits for the disk, since no test could see the difference. */
int fdatasync(__attribute__((unused)) int fd) {
    count("fsync");
    return 0;
}

int statvfs(const char *path, struct statvfs *disk) {
    int failed = REAL(statvfs)(path, disk);
    if (full_file_exists())
        disk->f_bavail = 0;
    return failed;
}

int unlink(const char *path) {
    count("unlink");
    return REAL(unlink)(path);
}

int rename(const char *from, const char *to) {
    count("rename");
    return REAL(rename)(from, to);
}

int symlink(const char *target, const char *path) {
    count("symlink");
    return REAL(symlink)(target, path);
}

int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
                const posix_spawnattr_t *attributes, char *const words[], char *const variables[]) {
    int failure = REAL(posix_spawn)(pid, path, actions, attributes, words, variables);
    count("spawn");
    return failure;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
