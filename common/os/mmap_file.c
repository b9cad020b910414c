#include "common/os/mmap_file.h"

#include <fcntl.h>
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
            *mapping = (MappedFile){data, (size_t)status.st_size};
    }
    close(fd);
    return ok;
}

static void advise(const MappedFile *mapping, int advice) {
    size_t before = (uintptr_t)mapping->data % (size_t)sysconf(_SC_PAGESIZE);
    if (mapping->data)
        madvise((void *)(mapping->data - before), before + mapping->size, advice);
}

void mapped_file_populate(const MappedFile *mapping) {
#ifdef MADV_POPULATE_READ
    advise(mapping, MADV_POPULATE_READ);
#else
    advise(mapping, MADV_WILLNEED);
#endif
}

void mapped_file_evict(const MappedFile *mapping) {
    advise(mapping, MADV_DONTNEED);
}

void mapped_file_release(MappedFile *mapping) {
    if (mapping->data)
        munmap((void *)mapping->data, mapping->size);
    *mapping = (MappedFile){0};
}
