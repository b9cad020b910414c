/* Maps a whole file into memory, read-only. Every error of opening names its path. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/util/error.h"

typedef struct {
    const uint8_t *data;
    size_t size;
    bool has_fd; /* false for bytes that only stand in for a file */
    int fd;
} MappedFile;

bool mapped_file_open(MappedFile *mapping, const char *path, Error *err);
/* Copies `size` bytes, which lie at `from` in the mapping, without making them resident. For bytes that are
 * read once, that is faster than mapping their pages. Returns false if the file can no longer be read. */
bool mapped_file_read(const MappedFile *mapping, const uint8_t *from, size_t size, uint8_t *to);
/* Takes the mapped pages out of this process's resident memory. They stay readable. */
void mapped_file_evict(const MappedFile *mapping);
void mapped_file_release(MappedFile *mapping);
