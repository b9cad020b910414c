#include "common/os/progress.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "common/os/clock.h"
#include "common/terminal/github_log.h"
#include "common/terminal/text_wrap.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "common/util/utf8.h"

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

/* The old text is covered with spaces, so no terminal needs to understand an escape sequence. */
static void show_status(const char *text) {
    static int64_t drawn_ns;
    static size_t drawn_width; /* 0 while the line is clear */
    int64_t now_ns = clock_now_ns();
    bool is_already_clear = !*text && !drawn_width;
    bool is_too_soon = *text && drawn_width && now_ns - drawn_ns < REDRAW_NS;
    if (is_already_clear || is_too_soon)
        return;
    size_t columns = terminal_columns(STDERR_FILENO);
    if (columns == SIZE_MAX || text_equal(text_env("TERM"), "dumb"))
        return;
    Buf printable = {0};
    utf8_add_printable(&printable, text, "");
    /* The last column is left free, since filling it moves some terminals to the next line. */
    char *line = xstrndup(buf_text(&printable), text_bytes_in_width(buf_text(&printable), columns - 1));
    fprintf(stderr, "\r%*s\r%s", (int)MIN(drawn_width, columns - 1), "", line);
    drawn_width = text_width(line);
    drawn_ns = now_ns;
    free(line);
    buf_release(&printable);
}

static void show_notice(const char *text) {
    show_status("");
    Buf line = {0};
    utf8_add_printable(&line, text, "\n\t");
    github_log_escape(&line);
    fprintf(stderr, "%s\n", buf_text(&line));
    buf_release(&line);
}

const Progress PROGRESS_STDERR = {show_status, show_notice};
