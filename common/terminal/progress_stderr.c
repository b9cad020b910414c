#include "common/terminal/progress_stderr.h"

#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "common/terminal/github_log.h"
#include "common/terminal/text_wrap.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "common/util/utf8.h"

/* Redrawing costs the terminal CPU time that a target could be using. */
enum { REDRAW_MS = 100 };

static int64_t monotonic_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* The old text is covered with spaces, so no terminal needs to understand an escape sequence. */
static void show_status(const char *text) {
    static int64_t drawn_ms;
    static size_t drawn_width; /* 0 while the line is clear */
    int64_t now_ms = monotonic_ms();
    bool is_already_clear = !*text && !drawn_width;
    bool is_too_soon = *text && drawn_width && now_ms - drawn_ms < REDRAW_MS;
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
    drawn_ms = now_ms;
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
