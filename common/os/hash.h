/* Hashes of bytes and of files, as lower-case hexadecimal text. */
#pragma once

#include <stdint.h>

#include "common/util/buf.h"

typedef struct {
    char hex[65];
} Hash;

/* XXH3-128. It identifies content, but is not safe against an attacker. */
Hash hash_bytes(const void *bytes, size_t size);
/* XXH3-128 of the files' contents, one after the other. */
bool hash_files(const Strings *paths, Hash *hash, Error *err);

bool hash_file_sha256(const char *path, Hash *hash, Error *err);
/* The id that git gives to a file of `size` bytes with this content. */
bool hash_file_git_blob(const char *path, uint64_t size, Hash *hash, Error *err);
/* HMAC-SHA-256, which proves that one knows `key` without showing it. */
Hash hash_keyed(const char *key, const char *text);
/* Compares in constant time, so that the time does not reveal where the hashes differ. */
bool hash_equal(Hash a, Hash b);
