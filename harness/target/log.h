/* Where a target's commands write their standard error: a file, so that it never wakes the harness or
 * blocks the target. Logs lie in the cache, and are removed after 30 days or if they stay empty. */
#pragma once

#include "common/util/buf.h"

typedef struct {
    int fd;     /* -1 if no file could be made */
    char *path; /* NULL if the cache cannot be written; the log then lasts only as long as it is open */
    long start_offset;   /* where the latest command's output starts */
    bool is_private;     /* the target has had the user's own text, so what it wrote since may quote that */
    long private_offset; /* where that output starts */
} Log;

/* Stands for the words of a target that has had the user's own text. */
#define WORDS_WITHHELD "its words are not shown, since they could quote the replayed requests"

Log log_open(const char *name);
/* Call it before each command, so that the functions below read only that command's output. */
void log_mark(Log *log);
/* Call it before the target gets the user's own text. What it writes from then on is never read. */
void log_begin_private(Log *log);
/* Removes that output from the file. The target must have ended. log_close does this too. */
void log_end_private(Log *log);
/* Empties the log if it has grown past 64 MiB. */
void log_limit(Log *log);
/* Appends the start of the latest command's output, where an engine says how it is set up. */
void log_read(const Log *log, Buf *text);
/* The latest command's last whole line without any secrets, for the caller to free; or NULL if it has none.
 */
char *log_last_line(const Log *log);
/* The seconds since anything was written. */
double log_silent_s(const Log *log);
/* Appends the latest command's last lines to the message, if there are any, and an earlier line that names a
 * crash. */
void log_explain(const Log *log, Error *err);
/* Also removes the values of secrets from the file. */
void log_close(Log *log);
