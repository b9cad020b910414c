/* Hashes of bytes, as lower-case hexadecimal text. common/os/file_hash.h hashes files. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    char hex[65];
} Hash;

/* XXH3-128. It identifies content, but is not safe against an attacker. */
Hash hash_bytes(const void *bytes, size_t size);
Hash hash_sha256(const void *bytes, size_t size);
/* HMAC-SHA-256, which proves that one knows `key` without showing it. */
Hash hash_keyed(const char *key, const char *text);
/* Compares in constant time, so that the time does not reveal where the hashes differ. */
bool hash_equal(Hash a, Hash b);

/* These turn the result of XXH3-128, or a digest of up to 32 bytes, into text. */
Hash hash_from_halves(uint64_t high, uint64_t low);
Hash hash_from_digest(const unsigned char *digest, size_t size);
