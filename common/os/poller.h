/* A poller (epoll or kqueue) is one descriptor that is readable when any of many others is ready. Waiting on
 * it costs the same however many there are. Each operating system has its own implementation. */
#pragma once

#include <poll.h>
#include <stddef.h>

/* Returns the descriptor, to be closed, or -1. */
int poller_open(void);
/* `events` is POLLIN, POLLOUT or both. 0 removes `fd` from the poller. */
void poller_watch(int poller, int fd, int events);

enum { POLLER_BATCH = 256 };

/* Fills in `fd` and `revents` for each descriptor that is ready now, and returns how many there are. */
size_t poller_ready(int poller, struct pollfd ready[POLLER_BATCH]);
