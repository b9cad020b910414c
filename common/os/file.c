#include "common/os/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "common/util/alloc.h"

bool file_exists(const char *path) {
    return access(path, F_OK) == 0;
}

bool file_is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool file_is_at(int fd, const char *path) {
    struct stat held, named;
    return fstat(fd, &held) == 0 && stat(path, &named) == 0 && held.st_dev == named.st_dev &&
           held.st_ino == named.st_ino;
}

/* A build that ran out of room has usually removed its partial files, so a full disk has a little space free
 * again. */
bool file_disk_is_full(const char *path) {
    const uint64_t least_bytes = 64 << 20, least_files = 100;
    struct statvfs disk;
    return statvfs(path, &disk) == 0 &&
           ((disk.f_blocks && (uint64_t)disk.f_bavail * disk.f_frsize < least_bytes) ||
            (disk.f_files && disk.f_favail < least_files));
}

bool file_make_parent(const char *path, Error *err) {
    bool ok = true;
    for (size_t end = 0; ok && path[end]; end++) {
        if (!end || path[end] != '/')
            continue;
        char *folder = xstrndup(path, end);
        if (mkdir(folder, 0777) != 0 && errno != EEXIST)
            ok = FAIL_ERRNO(err, "cannot make the folder %s", folder);
        free(folder);
    }
    return ok;
}

void file_list(const char *folder, Strings *names) {
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        if (entries[i]->d_name[0] != '.')
            strings_add(names, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
}

bool file_scan(const char *path, bool (*take)(void *context, const void *bytes, size_t size, Error *err),
               void *context, Error *err) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return FAIL_ERRNO(err, "cannot open %s", path);
    char piece[1 << 16];
    bool ok = true;
    while (ok) {
        ssize_t size = read(fd, piece, sizeof piece);
        if (size == 0)
            break;
        ok = size < 0 ? FAIL_ERRNO(err, "cannot read %s", path) : take(context, piece, (size_t)size, err);
    }
    close(fd);
    return ok;
}

typedef struct {
    const char *path;
    size_t limit;
    Buf *out;
} FileRead;

bool file_check_size(const char *path, uint64_t size, size_t limit, Error *err) {
    bool in_mib = limit && limit % (1 << 20) == 0;
    return size <= limit || FAIL(err, "%s is larger than the limit of %zu %s", path,
                                 limit >> (in_mib ? 20 : 10), in_mib ? "MiB" : "KiB");
}

static bool take_limited(void *context, const void *bytes, size_t size, Error *err) {
    FileRead *reading = context;
    if (!file_check_size(reading->path, reading->out->length + size, reading->limit, err))
        return false;
    buf_add(reading->out, bytes, size);
    return true;
}

bool file_read(const char *path, size_t limit, Buf *out, Error *err) {
    buf_add(out, "", 0);
    struct stat status;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
        !file_check_size(path, (uint64_t)status.st_size, limit, err))
        return false;
    return file_scan(path, take_limited, &(FileRead){path, limit, out}, err);
}
