/* Maps a whole file into memory, read-only. Every error names its path. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/util/error.h"

typedef struct {
    const uint8_t *data;
    size_t size;
} MappedFile;

bool mapped_file_open(MappedFile *mapping, const char *path, Error *err);
/* Asks for all the pages at once, which costs less than a fault for each few. */
void mapped_file_populate(const MappedFile *mapping);
/* Takes the mapped pages out of this process's resident memory. They stay readable. */
void mapped_file_evict(const MappedFile *mapping);
void mapped_file_release(MappedFile *mapping);
