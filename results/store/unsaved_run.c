#include "results/store/unsaved_run.h"

#include <ctype.h>
#include <openssl/evp.h>
#include <sqlite3.h>
#include <string.h>

#include "common/os/file.h"
#include "common/os/mmap_file.h"
#include "common/util/alloc.h"
#include "common/util/hash.h"
#include "common/util/text.h"

/* A line is the tag and then a word: BEGIN, some base64, or END and the image's hash. */
#define TAG "tokpace-rescued:"
#define BEGIN "-begin"
#define END "-end-"
enum { LINE_BYTES = 768, LINE_DIGITS = LINE_BYTES / 3 * 4 };

bool rescue_image(const Run *run, const char *status, const char *failure, Buf *image, Error *err) {
    Store store;
    bool ok = store_open_image(&store, "of the rescued run", &(Buf){0}, &STORE_SCHEMA, err);
    /* The sensors' unsaved readings must be stored once, so they go with the first case. */
    Run rest = *run;
    for (size_t i = 0; ok && i < run->measurement_count; i++) {
        if (!store_keeps(&run->measurements[i]))
            continue;
        ok = store_save(&store, &rest, i, err);
        rest.timeline.point_count = 0;
    }
    ok = ok && store_finish(&store, run, status, failure, err);
    sqlite3_int64 size = 0;
    const unsigned char *bytes =
        ok ? sqlite3_serialize(store.db, "main", &size, SQLITE_SERIALIZE_NOCOPY) : NULL;
    if (bytes)
        buf_add(image, bytes, (size_t)size);
    store_close(&store);
    return ok && (bytes || FAIL(err, "cannot copy the rescued run"));
}

char *rescue_write(const Buf *image, const char *run_id) {
    char *name = xprintf("tokpace-%s.db", run_id), *folder = path_in_cache("rescued"), *written = NULL;
    char *paths[] = {path_join(folder, name), path_in_temporary(name)};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        NewFile file;
        Error ignored;
        if (!written && new_file_open(&file, paths[i], &ignored)) {
            fwrite(image->data, 1, image->length, file.stream);
            written = new_file_commit(&file, &ignored) ? path_absolute(paths[i]) : NULL;
        }
        free(paths[i]);
    }
    free(folder);
    free(name);
    return written;
}

void rescue_print(const Buf *image, Strings *lines) {
    strings_add(lines, TAG BEGIN);
    for (size_t at = 0; at < image->length; at += LINE_BYTES) {
        unsigned char digits[LINE_DIGITS + 1];
        EVP_EncodeBlock(digits, (const unsigned char *)image->data + at,
                        (int)MIN(image->length - at, LINE_BYTES));
        strings_adopt(lines, xprintf(TAG "%s", digits));
    }
    strings_adopt(lines, xprintf(TAG END "%s", hash_bytes(image->data, image->length).hex));
}

/* A word that is not base64 adds nothing. The image's hash then shows the damage. */
static void add_decoded(Buf *image, const char *word) {
    unsigned char bytes[LINE_BYTES];
    size_t length = strlen(word), padding = length - strcspn(word, "=");
    int size = EVP_DecodeBlock(bytes, (const unsigned char *)word, (int)length);
    if (size > 2 && padding <= 2)
        buf_add(image, bytes, (size_t)size - padding);
}

/* Copies the word after the next tag. Returns the place after it, or NULL if there is none. */
static const uint8_t *next_word(const uint8_t *at, const uint8_t *end, char word[LINE_DIGITS + 1]) {
    at = memmem(at, (size_t)(end - at), TAG, strlen(TAG));
    if (!at)
        return NULL;
    size_t length = 0;
    for (at += strlen(TAG);
         at < end && length < LINE_DIGITS && (isalnum(*at) || (*at && strchr("+/=-", *at))); at++)
        word[length++] = (char)*at;
    word[length] = '\0';
    return at;
}

bool rescue_scan(const char *path, bool (*take)(void *context, const Buf *image, Error *err), void *context,
                 size_t *found, Error *err) {
    MappedFile text;
    *found = 0;
    if (!mapped_file_open(&text, path, &(Error){0}))
        return true;
    bool is_store =
        text.size >= sizeof SQLITE_SIGNATURE && !memcmp(text.data, SQLITE_SIGNATURE, sizeof SQLITE_SIGNATURE);
    bool ok = true, within_image = false;
    size_t intact = 0;
    Buf image = {0};
    Error later_failure; /* only the first failure is reported */
    char word[LINE_DIGITS + 1];
    const uint8_t *end = text.data + text.size, *at = is_store ? NULL : next_word(text.data, end, word);
    for (; at; at = next_word(at, end, word)) {
        const char *hash = text_after(word, END);
        if (!within_image || text_equal(word, BEGIN)) {
            ++*found;
            buf_clear(&image);
        }
        within_image = !hash;
        if (!hash) {
            add_decoded(&image, word);
        } else if (image.length && text_equal(hash, hash_bytes(image.data, image.length).hex)) {
            intact++;
            if (!take(context, &image, ok ? err : &later_failure))
                ok = false;
        }
    }
    buf_release(&image);
    mapped_file_release(&text);
    if (ok && intact < *found)
        return FAIL(err, "%s has a rescued run whose lines are cut short or changed", path);
    return ok;
}
