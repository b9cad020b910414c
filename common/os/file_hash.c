#include "common/os/file_hash.h"

#include <inttypes.h>
#include <openssl/evp.h>
#include <string.h>
#include <xxhash.h>

#include "common/os/file.h"

static bool feed_xxh(void *state, const void *bytes, size_t size, Error *err) {
    return XXH3_128bits_update(state, bytes, size) == XXH_OK || FAIL(err, "hashing failed");
}

bool hash_files(const Strings *paths, Hash *hash, Error *err) {
    XXH3_state_t *state = XXH3_createState();
    bool ok = XXH3_128bits_reset(state) == XXH_OK || FAIL(err, "hashing failed");
    for (size_t i = 0; ok && i < paths->count; i++)
        ok = file_scan(paths->items[i], feed_xxh, state, err);
    if (ok) {
        XXH128_hash_t value = XXH3_128bits_digest(state);
        *hash = hash_from_halves(value.high64, value.low64);
    }
    XXH3_freeState(state);
    return ok;
}

/* `take`, unless it is NULL, gets each piece of the file too. */
typedef struct {
    EVP_MD_CTX *state;
    bool (*take)(void *context, const void *bytes, size_t size, Error *err);
    void *context;
} Digest;

static bool feed_digest(void *context, const void *bytes, size_t size, Error *err) {
    const Digest *digest = context;
    return (EVP_DigestUpdate(digest->state, bytes, size) == 1 || FAIL(err, "hashing failed")) &&
           (!digest->take || digest->take(digest->context, bytes, size, err));
}

static bool digest_file(Digest digest, const EVP_MD *kind, const char *header, size_t header_size,
                        const char *path, Hash *hash, Error *err) {
    EVP_MD_CTX *state = digest.state = EVP_MD_CTX_new();
    unsigned char bytes[EVP_MAX_MD_SIZE];
    unsigned size = 0;
    bool ok = (state && EVP_DigestInit_ex(state, kind, NULL) == 1 &&
               EVP_DigestUpdate(state, header, header_size) == 1) ||
              FAIL(err, "hashing failed");
    ok = ok && file_scan(path, feed_digest, &digest, err);
    if (ok && EVP_DigestFinal_ex(state, bytes, &size) != 1)
        ok = FAIL(err, "hashing failed");
    if (ok)
        *hash = hash_from_digest(bytes, size);
    EVP_MD_CTX_free(state);
    return ok;
}

bool hash_file_sha256(const char *path, Hash *hash, Error *err) {
    return hash_scan_sha256(path, NULL, NULL, hash, err);
}

bool hash_scan_sha256(const char *path,
                      bool (*take)(void *context, const void *bytes, size_t size, Error *err), void *context,
                      Hash *hash, Error *err) {
    return digest_file((Digest){.take = take, .context = context}, EVP_sha256(), "", 0, path, hash, err);
}

bool hash_file_git_blob(const char *path, uint64_t size, Hash *hash, Error *err) {
    char header[32];
    snprintf(header, sizeof header, "blob %" PRIu64, size);
    return digest_file((Digest){0}, EVP_sha1(), header, strlen(header) + 1, path, hash, err);
}
