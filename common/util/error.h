/* A failure's message. Library code fills the caller's Error and returns false or NULL; the program
 * reports it once, at the top. */
#pragma once

#include <stdbool.h>

#define PRINTF_LIKE(format_at, args_at) __attribute__((format(printf, format_at, args_at)))

typedef struct {
    char message[4096];
} Error;

void error_set(Error *err, const char *format, ...) PRINTF_LIKE(2, 3);
/* Like error_set, followed by ": " and the text of errno. */
void error_set_errno(Error *err, const char *format, ...) PRINTF_LIKE(2, 3);
/* Puts "context: " before the message. */
void error_wrap(Error *err, const char *format, ...) PRINTF_LIKE(2, 3);
void error_append(Error *err, const char *format, ...) PRINTF_LIKE(2, 3);

/* The same as expressions that are false, for `return FAIL(err, ...)`. */
#define FAIL(err, ...) (error_set(err, __VA_ARGS__), false)
#define FAIL_ERRNO(err, ...) (error_set_errno(err, __VA_ARGS__), false)
#define FAIL_IN(err, ...) (error_wrap(err, __VA_ARGS__), false)
