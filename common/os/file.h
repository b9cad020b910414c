/* Reads and writes files and folders. Every error names its path. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "common/util/buf.h"
#include "common/util/path.h"

bool file_exists(const char *path);
bool file_is_folder(const char *path);
/* Whether `path` still leads to the file that is open as `fd`. */
bool file_is_at(int fd, const char *path);
/* Whether the disk that holds `path` has too little room left for any build to work. */
bool file_disk_is_full(const char *path);

/* Makes the folder that will hold `path`, and any missing folders above that one. */
bool file_make_parent(const char *path, Error *err);
/* Adds the names in `folder` in sorted order, without hidden ones. A missing folder has none. */
void file_list(const char *folder, Strings *names);

/* Passes the file to `take` piece by piece, until the end or until `take` fails. */
bool file_scan(const char *path, bool (*take)(void *context, const void *bytes, size_t size, Error *err),
               void *context, Error *err);
/* Fails if `size` is above `limit`, which must be a whole number of KiB. */
bool file_check_size(const char *path, uint64_t size, size_t limit, Error *err);
/* Appends the whole file to `out`. A file larger than `limit` bytes is refused. */
bool file_read(const char *path, size_t limit, Buf *out, Error *err);

/* A file that is written atomically: under a temporary name, and then renamed. If a writer is killed, the
 * next writer of the same path removes its temporary file. */
typedef struct {
    FILE *stream;
    char *path;
    char *partial_path;
} NewFile;

bool new_file_open(NewFile *file, const char *path, Error *err);
/* Both of these release the NewFile. new_file_commit also reports any earlier write error on `stream`. */
bool new_file_commit(NewFile *file, Error *err);
void new_file_discard(NewFile *file);
bool file_write(const char *path, const char *text, Error *err);
