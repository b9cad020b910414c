#include "common/util/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void write_at(Error *err, size_t offset, const char *format, va_list args) PRINTF_LIKE(3, 0);

static void write_at(Error *err, size_t offset, const char *format, va_list args) {
    vsnprintf(err->message + offset, sizeof err->message - offset, format, args);
}

void error_set(Error *err, const char *format, ...) {
    va_list args;
    va_start(args, format);
    write_at(err, 0, format, args);
    va_end(args);
    err->kind = ERROR_OTHER;
}

void error_set_interrupted(Error *err) {
    error_set(err, "interrupted");
    err->kind = ERROR_INTERRUPTED;
}

void error_append(Error *err, const char *format, ...) {
    va_list args;
    va_start(args, format);
    write_at(err, strlen(err->message), format, args);
    va_end(args);
}

void error_set_errno(Error *err, const char *format, ...) {
    int cause = errno;
    va_list args;
    va_start(args, format);
    write_at(err, 0, format, args);
    va_end(args);
    error_append(err, ": %s", strerror(cause));
    err->kind = ERROR_OTHER;
}

void error_wrap(Error *err, const char *format, ...) {
    Error inner = *err;
    va_list args;
    va_start(args, format);
    write_at(err, 0, format, args);
    va_end(args);
    error_append(err, ": %s", inner.message);
}
