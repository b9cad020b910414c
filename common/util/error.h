/* Why a call failed. Library code fills the caller's Error and returns false or NULL, and the program prints
 * the message once, at the top. The message is for people; code that must tell failures apart reads
 * the kind. */
#pragma once

#include <stdbool.h>

#define PRINTF_LIKE(format_at, args_at) __attribute__((format(printf, format_at, args_at)))

typedef enum {
    ERROR_OTHER,
    ERROR_INTERRUPTED,    /* a signal stopped the work, and the message says so */
    ERROR_INVALID_CONFIG, /* a project or suite file was read, and there is a mistake in it */
    ERROR_REFUSED,        /* a target answered that it will not serve such a request */
    ERROR_RATE_LIMITED,   /* a service has had too many requests, so the same call will work later */
} ErrorKind;

typedef struct {
    char message[4096];
    ErrorKind kind;
} Error;

/* Replaces the message, and sets the kind to ERROR_OTHER. */
void error_set(Error *err, const char *format, ...) PRINTF_LIKE(2, 3);
/* Like error_set, followed by ": " and the text of errno. */
void error_set_errno(Error *err, const char *format, ...) PRINTF_LIKE(2, 3);
/* Sets the message "interrupted" and the kind ERROR_INTERRUPTED. */
void error_set_interrupted(Error *err);
/* Puts "context: " before the message, and keeps the kind. */
void error_wrap(Error *err, const char *format, ...) PRINTF_LIKE(2, 3);
/* Adds to the end of the message, and keeps the kind. */
void error_append(Error *err, const char *format, ...) PRINTF_LIKE(2, 3);

/* The same calls as expressions whose value is false, for `return FAIL(err, ...)`. */
#define FAIL(err, ...) (error_set(err, __VA_ARGS__), false)
#define FAIL_ERRNO(err, ...) (error_set_errno(err, __VA_ARGS__), false)
#define FAIL_INTERRUPTED(err) (error_set_interrupted(err), false)
#define FAIL_IN(err, ...) (error_wrap(err, __VA_ARGS__), false)
