#include "common/terminal/progress_stderr.h"

#include <pthread.h>
#include <signal.h>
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

/* The heartbeat's thread writes too, so the lock covers this and all writing. */
static struct {
    pthread_mutex_t lock;
    pthread_cond_t stopped;
    pthread_t thread;
    int64_t period_ms; /* 0 while there is no thread */
    int64_t began_ms, written_ms;
    char activity[200], status[200];
} heartbeat = {.lock = PTHREAD_MUTEX_INITIALIZER, .stopped = PTHREAD_COND_INITIALIZER};

/* The old text is covered with spaces, so no terminal needs to understand an escape sequence. */
static void draw_status(const char *text) {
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
    drawn_ms = heartbeat.written_ms = now_ms;
    free(line);
    buf_release(&printable);
}

static void write_notice(const char *text) {
    draw_status("");
    Buf line = {0};
    utf8_add_printable(&line, text, "\n\t");
    github_log_escape(&line);
    fprintf(stderr, "%s\n", buf_text(&line));
    heartbeat.written_ms = monotonic_ms();
    buf_release(&line);
}

static void show_status(const char *text) {
    pthread_mutex_lock(&heartbeat.lock);
    snprintf(heartbeat.status, sizeof heartbeat.status, "%s", text);
    draw_status(text);
    pthread_mutex_unlock(&heartbeat.lock);
}

static void show_notice(const char *text) {
    pthread_mutex_lock(&heartbeat.lock);
    *heartbeat.status = '\0';
    write_notice(text);
    pthread_mutex_unlock(&heartbeat.lock);
}

static void write_heartbeat(void) {
    int seconds = (int)((monotonic_ms() - heartbeat.began_ms) / 1000);
    char *line = xprintf("[%d:%02d] %s%s%s", seconds / 60, seconds % 60, heartbeat.activity,
                         *heartbeat.status ? "; " : "", heartbeat.status);
    write_notice(line);
    free(line);
}

static void *keep_beating(__attribute__((unused)) void *unused) {
    pthread_mutex_lock(&heartbeat.lock);
    while (heartbeat.period_ms) {
        int64_t left_ms = heartbeat.written_ms + heartbeat.period_ms - monotonic_ms();
        if (left_ms <= 0) {
            write_heartbeat();
            continue;
        }
        struct timespec now;
        clock_gettime(CLOCK_REALTIME, &now);
        int64_t until_ms = now.tv_sec * 1000 + now.tv_nsec / 1000000 + left_ms;
        pthread_cond_timedwait(&heartbeat.stopped, &heartbeat.lock,
                               &(struct timespec){until_ms / 1000, until_ms % 1000 * 1000000});
    }
    pthread_mutex_unlock(&heartbeat.lock);
    return NULL;
}

/* The thread blocks all signals, because they must interrupt the waits of the thread that does the work. */
void progress_heartbeat_start(int period_ms) {
    heartbeat.period_ms = period_ms;
    heartbeat.began_ms = heartbeat.written_ms = monotonic_ms();
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (pthread_create(&heartbeat.thread, NULL, keep_beating, NULL))
        heartbeat.period_ms = 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void progress_heartbeat_activity(const char *text) {
    pthread_mutex_lock(&heartbeat.lock);
    snprintf(heartbeat.activity, sizeof heartbeat.activity, "%s", text);
    pthread_mutex_unlock(&heartbeat.lock);
}

void progress_heartbeat_stop(void) {
    pthread_mutex_lock(&heartbeat.lock);
    bool was_running = heartbeat.period_ms != 0;
    heartbeat.period_ms = 0;
    pthread_cond_signal(&heartbeat.stopped);
    pthread_mutex_unlock(&heartbeat.lock);
    if (was_running)
        pthread_join(heartbeat.thread, NULL);
}

const Progress PROGRESS_STDERR = {show_status, show_notice};
