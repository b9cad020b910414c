/* Downloads with retries, resumption and a check of the hash. */
#include "common/modelfile/download.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/os/file.h"
#include "common/os/file_hash.h"
#include "common/os/interrupt.h"
#include "common/util/alloc.h"
#include "common/util/regex.h"
#include "common/util/text.h"

/* The hub counts requests in windows of five minutes. */
enum { MOST_TRIES = 3, LONGEST_WAIT_S = 310, LONGEST_QUIET_WAIT_S = 5 };
/* The hub's download hosts refuse a single request for over 50 GB. */
#define LARGEST_RANGE_BYTES (UINT64_C(8) << 30)

/* The seconds that the server asks us to wait, or -1 if it does not say. The hub sends no Retry-After, but
 * RateLimit: "api";r=0;t=SECONDS, and that with every answer. */
static int64_t asked_wait_s(const HttpReply *reply) {
    static Regex reset = {.pattern = ";\\s*t\\s*=\\s*(\\d{1,9})\\b"};
    const char *after = http_header(reply, "Retry-After"), *limit = http_header(reply, "RateLimit");
    int64_t wait_s = 0;
    if (after && text_to_integer(after, &wait_s) && wait_s >= 0)
        return wait_s;
    RegexMatch match;
    if (reply->status != 429 || !limit || !regex_search(&reset, limit, &match))
        return -1;
    /* The count is rounded down. */
    return strtoll(match.groups[1].start, NULL, 10) + 1;
}

bool download_send(const HttpRequest *request, HttpReply *reply, const Progress *progress, Error *err) {
    for (int tries = 1; http_send(request, reply, err); tries++) {
        int64_t wait_s = asked_wait_s(reply) < 0 ? tries : asked_wait_s(reply);
        if ((reply->status != 429 && reply->status < 500) || tries == MOST_TRIES || wait_s > LONGEST_WAIT_S)
            return true;
        (wait_s > LONGEST_QUIET_WAIT_S ? progress_notice : progress_status)(
            progress, "The server answered %ld; trying again in %d s", reply->status, (int)wait_s);
        http_reply_release(reply);
        for (; wait_s && !interrupt_pending(); wait_s--)
            sleep(1);
    }
    return false;
}

void download_note_rate_limit(const HttpReply *reply, Error *err) {
    if (reply->status != 429)
        return;
    error_append(err, " (too many requests); try again ");
    if (asked_wait_s(reply) > 0)
        error_append(err, "in %" PRId64 " s", asked_wait_s(reply));
    else
        error_append(err, "later");
    err->kind = ERROR_RATE_LIMITED;
}

typedef struct {
    const Download *download;
    const char *path;
    int fd;
    uint64_t size;
    bool started; /* the current reply's body has begun */
} PartialFile;

static bool restart(PartialFile *partial, Error *err) {
    partial->size = 0;
    return ftruncate(partial->fd, 0) == 0 || FAIL_ERRNO(err, "cannot write %s", partial->path);
}

static bool take_bytes(void *context, const HttpReply *reply, const void *bytes, size_t size, Error *err) {
    PartialFile *partial = context;
    const Download *download = partial->download;
    /* Status 200 in place of 206 means that the server ignored the range and is sending the whole file. */
    if (!partial->started && reply->status != 206 && !restart(partial, err))
        return false;
    partial->started = true;
    if (partial->size + size > download->size)
        return FAIL(err, "the server sent more than the %" PRIu64 " bytes that it announced", download->size);
    for (size_t done = 0; done < size;) {
        ssize_t written = write(partial->fd, (const char *)bytes + done, size - done);
        if (written <= 0)
            return FAIL_ERRNO(err, "cannot write %s", partial->path);
        done += (size_t)written;
        partial->size += (uint64_t)written;
    }
    progress_status(download->progress, "downloading %s: %.0f of %.0f MB (%.0f%%)", download->title,
                    (double)partial->size / 1e6, (double)download->size / 1e6,
                    100 * (double)partial->size / (double)download->size);
    return true;
}

/* Retries until MOST_TRIES attempts have brought no new bytes. Each attempt starts from the original URL,
 * because the signed URL that it redirects to expires. */
static bool download_rest(PartialFile *partial, Error *err) {
    HttpRequest request = partial->download->request;
    request.take = take_bytes;
    request.context = partial;
    uint64_t furthest = partial->size;
    int failed_tries = 0;
    while (partial->size < partial->download->size) {
        request.from_byte = partial->size;
        if (partial->download->size > LARGEST_RANGE_BYTES)
            request.end_byte = MIN(partial->size + LARGEST_RANGE_BYTES, partial->download->size);
        partial->started = false;
        HttpReply reply;
        bool answered = download_send(&request, &reply, partial->download->progress, err);
        bool refused = answered && reply.status / 100 != 2;
        if (refused) {
            error_set(err, "the server answered %ld", reply.status);
            download_note_rate_limit(&reply, err);
        }
        http_reply_release(&reply);
        if (refused)
            return false;
        if (answered)
            error_set(err, "the server stopped after %" PRIu64 " bytes", partial->size);
        if (partial->size <= furthest)
            failed_tries++;
        if (failed_tries == MOST_TRIES)
            return false;
        furthest = MAX(furthest, partial->size);
    }
    return true;
}

static bool check_hash(const PartialFile *partial, bool *right, Error *err) {
    const char *expected = partial->download->hash;
    *right = !expected;
    if (!expected)
        return true;
    Hash hash;
    if (!(strlen(expected) == 64 ? hash_file_sha256(partial->path, &hash, err)
                                 : hash_file_git_blob(partial->path, partial->size, &hash, err)))
        return false;
    *right = text_equal(hash.hex, expected) ||
             FAIL(err, "the download is damaged: its hash is %s, and should be %s", hash.hex, expected);
    return true;
}

static bool download_and_check(PartialFile *partial, Error *err) {
    /* A wrong hash may come from bytes that an earlier run left, so a resumed download is repeated once from
     * the start. */
    for (bool resumed = partial->size > 0;; resumed = false) {
        bool right = false;
        if (!download_rest(partial, err) || !check_hash(partial, &right, err))
            return false;
        if (right)
            return true;
        if (!restart(partial, err) || !resumed)
            return false;
    }
}

bool download_file(const Download *download, Error *err) {
    if (!file_make_parent(download->path, err))
        return false;
    char *path = xprintf("%s.incomplete", download->path);
    PartialFile partial = {download, path, open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666), 0,
                           false};
    struct stat status;
    bool ok =
        (partial.fd >= 0 && fstat(partial.fd, &status) == 0) || FAIL_ERRNO(err, "cannot write %s", path);
    if (ok) {
        partial.size = (uint64_t)status.st_size;
        ok = download_and_check(&partial, err);
    }
    if (ok && (fsync(partial.fd) != 0 || rename(path, download->path) != 0))
        ok = FAIL_ERRNO(err, "cannot write %s", download->path);
    if (partial.fd >= 0)
        close(partial.fd);
    if (!ok && !partial.size)
        unlink(path);
    free(path);
    progress_clear(download->progress);
    return ok;
}
