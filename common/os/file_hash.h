/* Hashes of the contents of files. */
#pragma once

#include "common/util/buf.h"
#include "common/util/hash.h"

/* XXH3-128 of the files' contents, one after the other. */
bool hash_files(const Strings *paths, Hash *hash, Error *err);

bool hash_file_sha256(const char *path, Hash *hash, Error *err);
/* As file_scan, and gives the SHA-256 of what was read. It reads the file once, so that may be a pipe. */
bool hash_scan_sha256(const char *path,
                      bool (*take)(void *context, const void *bytes, size_t size, Error *err), void *context,
                      Hash *hash, Error *err);
/* The id that git gives to a file of `size` bytes with this content. */
bool hash_file_git_blob(const char *path, uint64_t size, Hash *hash, Error *err);
