/* Where a target's commands write their standard error: a file, so that it never wakes the harness or
 * blocks the target. Logs lie in the cache, and are removed after 30 days or if they stay empty. */
#pragma once

#include "common/util/buf.h"

typedef struct {
    int fd;     /* -1 if no file could be made */
    char *path; /* NULL if the cache cannot be written; the log then lasts only as long as it is open */
    long start_offset; /* where the latest command's output starts */
} Log;

Log log_open(const char *name);
/* Call it before each command, so that the functions below read only that command's output. */
void log_mark(Log *log);
/* Empties the log if it has grown past 64 MiB. */
void log_limit(Log *log);
/* Appends the start of the latest command's output, where an engine says how it is set up. */
void log_read(const Log *log, Buf *text);
/* Appends the latest command's last lines to the message, if there are any. */
void log_explain(const Log *log, Error *err);
/* Also removes the values of secrets from the file. */
void log_close(Log *log);
