/* Writes files atomically; see NewFile in file.h. A writer holds a lock on its temporary file, so a temporary
 * file with no lock was left by a writer that was killed. */
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/os/file.h"
#include "common/util/alloc.h"

enum { MOST_WRITERS = 1000 };

static void remove_if_abandoned(const char *partial_path) {
    int fd = open(partial_path, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return;
    if (flock(fd, LOCK_EX | LOCK_NB) == 0 && file_is_at(fd, partial_path))
        unlink(partial_path);
    close(fd);
}

/* Creates and locks the temporary file. Fails with EEXIST if another writer has that name. On a file system
 * without locks, the file is used unlocked. */
static int claim(const char *partial_path) {
    remove_if_abandoned(partial_path);
    int fd = open(partial_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        return -1;
    bool is_locked_by_another = flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    if (!is_locked_by_another && file_is_at(fd, partial_path))
        return fd;
    close(fd);
    errno = EEXIST;
    return -1;
}

static void release(NewFile *file) {
    if (file->stream)
        fclose(file->stream);
    free(file->path);
    free(file->partial_path);
    *file = (NewFile){0};
}

bool new_file_open(NewFile *file, const char *path, Error *err) {
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return FAIL(err, "cannot write %s: it exists and is not a regular file", path);
    if (!file_make_parent(path, err))
        return false;
    *file = (NewFile){.path = xstrdup(path)};
    int fd = -1, writer = 0;
    do {
        free(file->partial_path);
        file->partial_path = xprintf("%s.tokpace-%d.partial", path, writer);
        fd = claim(file->partial_path);
    } while (fd < 0 && errno == EEXIST && ++writer < MOST_WRITERS);
    file->stream = fd >= 0 ? fdopen(fd, "wb") : NULL;
    if (file->stream)
        return true;
    error_set_errno(err, "cannot write %s", path);
    if (fd >= 0)
        close(fd);
    release(file);
    return false;
}

bool new_file_commit(NewFile *file, Error *err) {
    if (fflush(file->stream) == 0 && !ferror(file->stream) && fsync(fileno(file->stream)) == 0 &&
        rename(file->partial_path, file->path) == 0) {
        release(file);
        return true;
    }
    error_set_errno(err, "cannot write %s", file->path);
    new_file_discard(file);
    return false;
}

void new_file_discard(NewFile *file) {
    if (file->stream)
        unlink(file->partial_path);
    release(file);
}

bool file_write(const char *path, const char *text, Error *err) {
    NewFile file;
    if (!new_file_open(&file, path, err))
        return false;
    fputs(text, file.stream);
    return new_file_commit(&file, err);
}
