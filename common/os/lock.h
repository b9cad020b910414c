/* Exclusive locks on files, which work between processes and between users. The system releases a lock when
 * its holder dies. The file is never written to or removed. Call these functions from the main thread
 * only. */
#pragma once

#include <stddef.h>

#include "common/util/progress.h"

/* Waits for the lock on `path`, and creates that file if it is missing. `waiting` is the notice to show if
 * the lock is busy. Returns a descriptor for lock_release, or -1. */
int lock_take(const char *path, const Progress *progress, const char *waiting, Error *err);
/* An `fd` of -1 is ignored. */
void lock_release(int fd);
/* Whether a process that started this one holds the lock. */
bool lock_is_inherited(const char *path);

/* Like lock_take, except for a lock that this process or an ancestor already holds. Waiting for that would
 * never end, so it returns -1 with an empty message. */
int lock_take_turn(const char *path, Error *err);
/* Takes the lock that keeps two tokpaces from measuring at once: the file $TOKPACE_LOCK, or else one file
 * that all users share. If that fails, it warns and returns -1. */
int machine_lock(void);

/* The descriptors of the locks that this process holds. */
const int *locks_held(size_t *count);
/* The environment variable that tells a child which locks its ancestors hold, as NAME=VALUE, to be freed.
 * NULL if this process holds no lock. */
char *locks_variable(void);
