#include "harness/target/log.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "common/os/file.h"
#include "common/util/alloc.h"
#include "common/util/regex.h"
#include "common/util/secrets.h"
#include "common/util/text.h"

enum {
    KEPT_S = 30 * 24 * 3600,
    LARGEST_BYTES = 64 << 20,
    READ_BYTES = 1 << 19,
    TAIL_BYTES = 2000,
    TAIL_LINES = 20
};

static void remove_old_logs(const char *folder) {
    Strings names = {0};
    file_list(folder, &names);
    for (size_t i = 0; i < names.count; i++) {
        char *path = path_join(folder, names.items[i]);
        struct stat status;
        if (text_ends_with(path, ".tokpace.log") && stat(path, &status) == 0 &&
            time(NULL) - status.st_mtime > KEPT_S)
            unlink(path);
        free(path);
    }
    strings_release(&names);
}

Log log_open(const char *name) {
    char *folder = path_in_cache("logs");
    Log log = {.fd = -1, .path = xprintf("%s/%s.tokpace.log", folder, name)};
    remove_old_logs(folder);
    free(folder);
    Error ignored;
    /* Private, because engines print their arguments, keys included. */
    if (file_make_parent(log.path, &ignored))
        log.fd = open(log.path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (log.fd >= 0)
        return log;
    free(log.path);
    char *temporary = path_in_temporary("tokpace-XXXXXX");
    log = (Log){.fd = mkostemp(temporary, O_APPEND | O_CLOEXEC)};
    if (log.fd >= 0)
        unlink(temporary);
    free(temporary);
    return log;
}

static long size_of(const Log *log) {
    struct stat status;
    return log->fd >= 0 && fstat(log->fd, &status) == 0 ? status.st_size : 0;
}

void log_mark(Log *log) {
    log->start_offset = size_of(log);
}

void log_begin_private(Log *log) {
    if (!log->is_private)
        log->private_offset = size_of(log);
    log->is_private = true;
}

void log_end_private(Log *log) {
    if (log->is_private && ftruncate(log->fd, log->private_offset) == 0)
        log->is_private = false;
}

void log_limit(Log *log) {
    if (size_of(log) > LARGEST_BYTES && ftruncate(log->fd, 0) == 0)
        log->start_offset = log->private_offset = 0;
}

void log_read(const Log *log, Buf *text) {
    char piece[1 << 16];
    long most = log->is_private ? MIN(log->private_offset - log->start_offset, READ_BYTES) : READ_BYTES;
    for (long done = 0; done < most;) {
        ssize_t size =
            pread(log->fd, piece, MIN(sizeof piece, (size_t)(most - done)), log->start_offset + done);
        if (size <= 0)
            break;
        buf_add(text, piece, (size_t)size);
        done += size;
    }
}

char *log_last_line(const Log *log) {
    char tail[TAIL_BYTES + 1];
    long size = size_of(log), from = MAX(log->start_offset, size - TAIL_BYTES);
    ssize_t length = size > from && !log->is_private ? pread(log->fd, tail, (size_t)(size - from), from) : 0;
    /* Neither an unfinished line nor one that is cut off is shown, since part of a secret would not be
     * recognised. */
    while (length > 0 && tail[length - 1] != '\n' && tail[length - 1] != '\r')
        length--;
    tail[MAX(length, 0)] = '\0';
    Strings lines = {0};
    strings_split(&lines, from > log->start_offset ? tail + strcspn(tail, "\r\n") : tail, "\r\n");
    char *line = lines.count ? secrets_redact(text_trim(lines.items[lines.count - 1])) : NULL;
    strings_release(&lines);
    return line;
}

double log_silent_s(const Log *log) {
    struct stat status;
    return log->fd >= 0 && fstat(log->fd, &status) == 0 ? difftime(time(NULL), status.st_mtime) : 0;
}

/* The lines in the last `most_bytes` of the latest command's output. A first line that is cut off is left
 * out: it could hold part of a secret, which would not be recognised. */
static Strings last_lines(const Log *log, long most_bytes) {
    long size = size_of(log), from = MAX(log->start_offset, size - most_bytes);
    char *tail = xcalloc((size_t)most_bytes + 1, 1);
    ssize_t length = size > from ? pread(log->fd, tail, (size_t)(size - from), from) : 0;
    for (ssize_t i = 0; i < length; i++)
        if (!tail[i])
            tail[i] = ' ';
    const char *second = tail + strcspn(tail, "\r\n");
    bool first_is_cut = from > log->start_offset && second[strspn(second, "\r\n")];
    Strings lines = {0};
    strings_split(&lines, first_is_cut ? second : tail, "\r\n");
    free(tail);
    return lines;
}

/* A backtrace or a dump of registers often pushes the line that names a crash out of the `shown` last ones.
 */
static void explain_crash(const Log *log, size_t shown, Error *err) {
    static Regex fatal = {.pattern =
                              "GGML_ASSERT\\(|Assertion .* failed|^panic: |^fatal error: | panicked at |"
                              "CUDA error|terminate called|symbol lookup error"};
    Strings lines = last_lines(log, READ_BYTES);
    for (size_t i = 0; i + shown < lines.count; i++)
        if (strlen(lines.items[i]) <= TAIL_BYTES / 2 && regex_search(&fatal, lines.items[i], NULL)) {
            error_append(err, "\nEarlier in its log:\n  %s", lines.items[i]);
            break;
        }
    strings_release(&lines);
}

void log_explain(const Log *log, Error *err) {
    if (log->is_private) {
        if (size_of(log) > log->private_offset)
            error_append(err, "\nIt wrote to its log, but " WORDS_WITHHELD ".");
        return;
    }
    Strings lines = last_lines(log, TAIL_BYTES);
    size_t shown = MIN(lines.count, TAIL_LINES);
    explain_crash(log, shown, err);
    if (lines.count && log->path)
        error_append(err, "\nThe end of its log (%s):", log->path);
    else if (lines.count)
        error_append(err, "\nThe end of its log:");
    for (size_t i = lines.count - shown; i < lines.count; i++)
        error_append(err, "\n  %s", lines.items[i]);
    strings_release(&lines);
}

/* Engines print their arguments, and sometimes their requests' headers. */
static void hide_secrets(const Log *log) {
    Buf text = {0}, hidden = {0};
    Error ignored;
    if (file_read(log->path, 2 * (size_t)LARGEST_BYTES, &text, &ignored))
        secrets_hide_values(&hidden, buf_text(&text), text.length);
    bool had_secrets =
        hidden.length && (hidden.length != text.length || memcmp(hidden.data, text.data, text.length) != 0);
    /* A log that cannot be rewritten is removed. */
    if (had_secrets && (ftruncate(log->fd, 0) != 0 || write(log->fd, hidden.data, hidden.length) < 0))
        unlink(log->path);
    buf_release(&hidden);
    buf_release(&text);
}

void log_close(Log *log) {
    log_end_private(log);
    if (log->path)
        hide_secrets(log);
    if (log->path && !size_of(log))
        unlink(log->path);
    if (log->fd >= 0)
        close(log->fd);
    free(log->path);
    *log = (Log){.fd = -1};
}
