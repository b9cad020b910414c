#include "common/util/hash.h"

#include <inttypes.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

Hash hash_from_halves(uint64_t high, uint64_t low) {
    Hash hash;
    snprintf(hash.hex, sizeof hash.hex, "%016" PRIx64 "%016" PRIx64, high, low);
    return hash;
}

Hash hash_bytes(const void *bytes, size_t size) {
    XXH128_hash_t value = XXH3_128bits(bytes, size);
    return hash_from_halves(value.high64, value.low64);
}

Hash hash_from_digest(const unsigned char *digest, size_t size) {
    Hash hash = {0};
    for (size_t i = 0; i < size; i++)
        snprintf(hash.hex + 2 * i, 3, "%02x", digest[i]);
    return hash;
}

Hash hash_keyed(const char *key, const char *text) {
    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned size = 0;
    /* HMAC fails only when memory is gone. Going on would give an empty hash, which would equal every other
     * empty hash. */
    if (!HMAC(EVP_sha256(), key, (int)strlen(key), (const unsigned char *)text, strlen(text), digest, &size))
        abort();
    return hash_from_digest(digest, size);
}

bool hash_equal(Hash a, Hash b) {
    return CRYPTO_memcmp(a.hex, b.hex, sizeof a.hex) == 0;
}

Hash hash_sha256(const void *bytes, size_t size) {
    unsigned char digest[SHA256_DIGEST_LENGTH];
    SHA256(bytes, size, digest);
    return hash_from_digest(digest, sizeof digest);
}
