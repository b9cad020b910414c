#include "common/os/page_alloc.h"

#include <sys/mman.h>

static bool reserve(PageBlock *pages, size_t size, int flags, const char *purpose, Error *err) {
    size = size ? size : 1;
    void *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    if (data == MAP_FAILED)
        return FAIL_ERRNO(err, "cannot reserve %zu MiB for %s", size >> 20, purpose);
#ifdef MADV_NOHUGEPAGE
    /* Where huge pages are the default, touching a sparse block would make all of it resident. */
    madvise(data, size, MADV_NOHUGEPAGE);
#endif
    *pages = (PageBlock){data, size};
    return true;
}

bool page_alloc(PageBlock *pages, size_t size, const char *purpose, Error *err) {
    return reserve(pages, size, 0, purpose, err);
}

bool page_alloc_sparse(PageBlock *pages, size_t size, const char *purpose, Error *err) {
    return reserve(pages, size, MAP_NORESERVE, purpose, err);
}

void page_prefer_huge(const PageBlock *pages) {
#ifdef MADV_HUGEPAGE
    madvise(pages->data, pages->size, MADV_HUGEPAGE);
#else
    (void)pages;
#endif
}

void page_free(PageBlock *pages) {
    if (pages->data)
        munmap(pages->data, pages->size);
    *pages = (PageBlock){0};
}
