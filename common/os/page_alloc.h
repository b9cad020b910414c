/* Allocates large zeroed blocks straight from the kernel. A page takes memory only once it is touched. */
#pragma once

#include <stddef.h>

#include "common/util/error.h"

typedef struct {
    void *data;
    size_t size;
} PageBlock;

/* `purpose` names the block in the error. */
bool page_alloc(PageBlock *pages, size_t size, const char *purpose, Error *err);
/* Like page_alloc, for a block of which little will be touched. The block may be larger than the machine's
 * memory. */
bool page_alloc_sparse(PageBlock *pages, size_t size, const char *purpose, Error *err);
/* Asks for huge pages, for a block that will be filled completely. */
void page_prefer_huge(const PageBlock *pages);
void page_free(PageBlock *pages);
