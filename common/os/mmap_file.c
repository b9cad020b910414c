#include "common/os/mmap_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

bool mapped_file_open(MappedFile *mapping, const char *path, Error *err) {
    *mapping = (MappedFile){0};
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return FAIL_ERRNO(err, "cannot open %s", path);
    struct stat status;
    bool ok = (fstat(fd, &status) == 0 && S_ISREG(status.st_mode)) || FAIL(err, "%s is not a file", path);
    if (ok && status.st_size == 0)
        ok = FAIL(err, "%s is empty", path);
    if (ok) {
        void *data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_SHARED, fd, 0);
        if (data == MAP_FAILED)
            ok = FAIL_ERRNO(err, "cannot map %s", path);
        else
            *mapping = (MappedFile){data, (size_t)status.st_size, true, fd};
    }
    if (!ok)
        close(fd);
    return ok;
}

bool mapped_file_read(const MappedFile *mapping, const uint8_t *from, size_t size, uint8_t *to) {
    if (!mapping->has_fd) {
        memcpy(to, from, size);
        return true;
    }
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(mapping->fd, to + done, size - done, from + done - mapping->data);
        if (got == 0 || (got < 0 && errno != EINTR))
            return false;
        done += got > 0 ? (size_t)got : 0;
    }
    return true;
}

void mapped_file_evict(const MappedFile *mapping) {
    if (mapping->has_fd)
        madvise((void *)mapping->data, mapping->size, MADV_DONTNEED);
}

void mapped_file_release(MappedFile *mapping) {
    if (mapping->data)
        munmap((void *)mapping->data, mapping->size);
    if (mapping->has_fd)
        close(mapping->fd);
    *mapping = (MappedFile){0};
}
