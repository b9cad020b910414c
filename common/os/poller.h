/* Many descriptors behind one, which is readable when any of them is ready. Waiting on it costs the same
 * however many there are. Each operating system has its own implementation. */
#pragma once

#include <poll.h>
#include <stddef.h>

/* Returns the descriptor, to be closed, or -1. */
int poller_open(void);
/* `events` is POLLIN, POLLOUT or both; 0 forgets `fd`. */
void poller_watch(int poller, int fd, int events);

enum { POLLER_BATCH = 256 };

/* Sets the `fd` and `revents` of those that are ready now, and returns their number. */
size_t poller_ready(int poller, struct pollfd ready[POLLER_BATCH]);
