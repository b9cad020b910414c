/* Exclusive locks on files, between processes and users. The system releases a lock when its holder dies, and
 * the file is never written to or removed. They are for the main thread only. */
#pragma once

#include <stddef.h>

#include "common/os/progress.h"

/* Waits for the lock on `path`, which is made if need be. `waiting` is the notice for a wait. Returns a
 * descriptor for lock_release, or -1. */
int lock_take(const char *path, const Progress *progress, const char *waiting, Error *err);
/* -1 is no lock. */
void lock_release(int fd);
/* Whether a process that started this one holds the lock. */
bool lock_is_inherited(const char *path);

/* The same as lock_take, but a lock that is inherited or held already would be waited for without end. For
 * that it returns -1 and an empty message. */
int lock_take_turn(const char *path, Error *err);
/* Takes a turn at $TOKPACE_LOCK, or else at one file for all users. If it cannot, it warns and returns -1. */
int machine_lock(void);

/* The descriptors of the locks that this process holds. */
const int *locks_held(size_t *count);
/* NAME=VALUE, to be freed, by which a child knows what it inherits; NULL if this process holds no lock. */
char *locks_variable(void);
