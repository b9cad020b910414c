/* Large zeroed blocks, straight from the kernel. A page takes memory only once it is touched. */
#pragma once

#include <stddef.h>

#include "common/base/error.h"

typedef struct {
    void *data;
    size_t size;
} Pages;

/* `purpose` names the block in the error. */
bool pages_reserve(Pages *pages, size_t size, const char *purpose, Error *err);
/* The same for a block of which little will be touched. It may be larger than the memory. */
bool pages_reserve_sparse(Pages *pages, size_t size, const char *purpose, Error *err);
/* Asks for huge pages, for a block that will be filled completely. */
void pages_prefer_huge(const Pages *pages);
void pages_release(Pages *pages);
