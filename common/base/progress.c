#include "common/base/progress.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/job_log.h"
#include "common/base/text.h"
#include "common/base/utf8.h"

/* Redrawing costs the terminal CPU time that a target could be using. */
#define REDRAW_NS (100 * NS_PER_MS)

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

static void show_status(const char *text) {
    static int64_t drawn_ns; /* 0 while the line is clear */
    int64_t now_ns = clock_now_ns();
    if (*text ? drawn_ns && now_ns - drawn_ns < REDRAW_NS : !drawn_ns)
        return;
    struct winsize window;
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) != 0 || text_equal(text_env("TERM"), "dumb"))
        return;
    Buf line = {0};
    utf8_add_printable(&line, text, "");
    size_t room = window.ws_col > 1 ? window.ws_col - 1U : 79;
    size_t length = utf8_valid_length(buf_text(&line), line.length < room ? line.length : room);
    fprintf(stderr, "\r\033[K%.*s", (int)length, buf_text(&line));
    buf_release(&line);
    drawn_ns = *text ? now_ns : 0;
}

static void show_notice(const char *text) {
    show_status("");
    Buf line = {0};
    utf8_add_printable(&line, text, "\n\t");
    job_log_defuse(&line);
    fprintf(stderr, "%s\n", buf_text(&line));
    buf_release(&line);
}

const Progress PROGRESS_STDERR = {show_status, show_notice};
