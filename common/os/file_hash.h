/* Hashes of the contents of files. */
#pragma once

#include "common/util/buf.h"
#include "common/util/hash.h"

/* XXH3-128 of the files' contents, one after the other. */
bool hash_files(const Strings *paths, Hash *hash, Error *err);

bool hash_file_sha256(const char *path, Hash *hash, Error *err);
/* The id that git gives to a file of `size` bytes with this content. */
bool hash_file_git_blob(const char *path, uint64_t size, Hash *hash, Error *err);
