#include "common/os/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/os/file.h"
#include "common/os/interrupt.h"
#include "common/terminal/progress_stderr.h"
#include "common/util/alloc.h"
#include "common/util/text.h"

/* The lock is not under $TMPDIR or a home folder, because those differ from user to user. */
#define MACHINE_LOCK "/tmp/tokpace.lock"
#define INHERITED "TOKPACE_HELD_LOCKS"

static int *held;
static size_t held_count;

/* The file is created readable by all, since that lets any user lock it. NFS needs it open for writing, so
 * that is tried first. An existing file is opened without O_CREAT, which Linux refuses for another user's
 * file in a folder like /tmp. The other flags guard against a symbolic link or a pipe that someone put
 * there. */
static int open_lock(const char *path) {
    const int safely = O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
    mode_t mask = umask(0);
    int fd = open(path, O_RDWR | O_CREAT | O_EXCL | safely, 0644);
    umask(mask);
    if (fd >= 0 || errno != EEXIST)
        return fd;
    fd = open(path, O_RDWR | safely);
    return fd >= 0 ? fd : open(path, O_RDONLY | safely);
}

static bool wait_for(int fd, const char *path, const Progress *progress, const char *waiting) {
    if (flock(fd, LOCK_EX | LOCK_NB) == 0)
        return true;
    if (errno != EWOULDBLOCK)
        return false;
    progress_notice(progress, "%s (lock: %s).", waiting, path);
    return flock(fd, LOCK_EX) == 0;
}

int lock_take(const char *path, const Progress *progress, const char *waiting, Error *err) {
    while (file_make_parent(path, err)) {
        int fd = open_lock(path);
        bool ok =
            (fd >= 0 && wait_for(fd, path, progress, waiting)) || FAIL_ERRNO(err, "cannot lock %s", path);
        /* Something may have removed the file during the wait. Other processes then lock a new file, so try
         * again. */
        if (ok && file_is_at(fd, path)) {
            *PUSH(held, held_count) = fd;
            return fd;
        }
        if (fd >= 0)
            close(fd);
        if (!ok)
            break;
    }
    return -1;
}

void lock_release(int fd) {
    for (size_t i = 0; i < held_count; i++)
        if (held[i] == fd) {
            held[i] = held[--held_count];
            close(fd);
            return;
        }
}

/* A file is identified by its device and inode, because it can have many paths. */
static void add_identity(Buf *text, const struct stat *status) {
    buf_printf(text, "[%ju:%ju]", (uintmax_t)status->st_dev, (uintmax_t)status->st_ino);
}

bool lock_is_inherited(const char *path) {
    struct stat status;
    if (!text_env(INHERITED) || stat(path, &status) != 0)
        return false;
    Buf identity = {0};
    add_identity(&identity, &status);
    bool inherited = strstr(text_env(INHERITED), buf_text(&identity));
    buf_release(&identity);
    return inherited;
}

static bool is_held(const char *path) {
    for (size_t i = 0; i < held_count; i++)
        if (file_is_at(held[i], path))
            return true;
    return false;
}

int lock_take_turn(const char *path, Error *err) {
    *err->message = '\0';
    if (lock_is_inherited(path) || is_held(path))
        return -1;
    return lock_take(path, &PROGRESS_STDERR, "Waiting for another tokpace to finish building or measuring",
                     err);
}

int machine_lock(void) {
    const char *named = text_env("TOKPACE_LOCK");
    Error err;
    int fd = lock_take_turn(named ? named : MACHINE_LOCK, &err);
    if (*err.message && !interrupt_pending())
        progress_notice(&PROGRESS_STDERR, "Warning: %s. Going on without waiting for other measurements.",
                        err.message);
    return fd;
}

const int *locks_held(size_t *count) {
    *count = held_count;
    return held;
}

char *locks_variable(void) {
    if (!held_count)
        return NULL;
    Buf text = {0};
    buf_printf(&text, INHERITED "=%s", text_env(INHERITED) ? text_env(INHERITED) : "");
    for (size_t i = 0; i < held_count; i++) {
        struct stat status;
        if (fstat(held[i], &status) == 0)
            add_identity(&text, &status);
    }
    return buf_take(&text);
}
