#include "common/util/progress.h"

#include <stdarg.h>
#include <stdio.h>

static void send_formatted(void (*show)(const char *), const char *format, va_list args) PRINTF_LIKE(2, 0);

static void send_formatted(void (*show)(const char *), const char *format, va_list args) {
    char text[sizeof(Error)];
    vsnprintf(text, sizeof text, format, args);
    show(text);
}

void progress_status(const Progress *progress, const char *format, ...) {
    va_list args;
    va_start(args, format);
    if (progress)
        send_formatted(progress->status, format, args);
    va_end(args);
}

void progress_notice(const Progress *progress, const char *format, ...) {
    va_list args;
    va_start(args, format);
    if (progress)
        send_formatted(progress->notice, format, args);
    va_end(args);
}

void progress_clear(const Progress *progress) {
    if (progress)
        progress->status("");
}
