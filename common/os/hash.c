#include "common/os/hash.h"

#include <inttypes.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "common/os/file.h"

static Hash from_xxh(XXH128_hash_t value) {
    Hash hash;
    snprintf(hash.hex, sizeof hash.hex, "%016" PRIx64 "%016" PRIx64, value.high64, value.low64);
    return hash;
}

Hash hash_bytes(const void *bytes, size_t size) {
    return from_xxh(XXH3_128bits(bytes, size));
}

static bool feed_xxh(void *state, const void *bytes, size_t size, Error *err) {
    return XXH3_128bits_update(state, bytes, size) == XXH_OK || FAIL(err, "hashing failed");
}

bool hash_files(const Strings *paths, Hash *hash, Error *err) {
    XXH3_state_t *state = XXH3_createState();
    bool ok = XXH3_128bits_reset(state) == XXH_OK || FAIL(err, "hashing failed");
    for (size_t i = 0; ok && i < paths->count; i++)
        ok = file_scan(paths->items[i], feed_xxh, state, err);
    if (ok)
        *hash = from_xxh(XXH3_128bits_digest(state));
    XXH3_freeState(state);
    return ok;
}

static Hash from_digest(const unsigned char *digest, size_t size) {
    Hash hash = {0};
    for (size_t i = 0; i < size; i++)
        snprintf(hash.hex + 2 * i, 3, "%02x", digest[i]);
    return hash;
}

static bool feed_digest(void *state, const void *bytes, size_t size, Error *err) {
    return EVP_DigestUpdate(state, bytes, size) == 1 || FAIL(err, "hashing failed");
}

static bool digest_file(const EVP_MD *kind, const char *header, size_t header_size, const char *path,
                        Hash *hash, Error *err) {
    EVP_MD_CTX *state = EVP_MD_CTX_new();
    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned size = 0;
    bool ok = (state && EVP_DigestInit_ex(state, kind, NULL) == 1) || FAIL(err, "hashing failed");
    ok = ok && feed_digest(state, header, header_size, err) && file_scan(path, feed_digest, state, err);
    if (ok && EVP_DigestFinal_ex(state, digest, &size) != 1)
        ok = FAIL(err, "hashing failed");
    if (ok)
        *hash = from_digest(digest, size);
    EVP_MD_CTX_free(state);
    return ok;
}

bool hash_file_sha256(const char *path, Hash *hash, Error *err) {
    return digest_file(EVP_sha256(), "", 0, path, hash, err);
}

bool hash_file_git_blob(const char *path, uint64_t size, Hash *hash, Error *err) {
    char header[32];
    snprintf(header, sizeof header, "blob %" PRIu64, size);
    return digest_file(EVP_sha1(), header, strlen(header) + 1, path, hash, err);
}

Hash hash_keyed(const char *key, const char *text) {
    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned size = 0;
    /* HMAC fails only when memory is gone. Going on would give an empty hash, which would equal every other
     * empty hash. */
    if (!HMAC(EVP_sha256(), key, (int)strlen(key), (const unsigned char *)text, strlen(text), digest, &size))
        abort();
    return from_digest(digest, size);
}

bool hash_equal(Hash a, Hash b) {
    return CRYPTO_memcmp(a.hex, b.hex, sizeof a.hex) == 0;
}
