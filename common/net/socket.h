/* TCP sockets. Every descriptor is non-blocking, has TCP_NODELAY, and is not inherited by children. */
#pragma once

#include "common/util/error.h"

#define LOOPBACK "127.0.0.1"

typedef struct {
    int fd;
    bool loopback; /* only this machine can reach it */
    unsigned port;
    char address[80]; /* HOST:PORT */
} Listener;

/* Reserves the address. Connections are refused until listener_begin. Port 0 means any free port. If this
 * succeeds, the caller must close `fd`. */
bool listener_bind(Listener *listener, const char *host, unsigned port, Error *err);
bool listener_begin(const Listener *listener, Error *err);
/* Returns the next connection, or -1 if none is waiting. */
int listener_accept(const Listener *listener);

/* `address` is HOST:PORT, with an IPv6 host in brackets. Returns -1 on failure. */
int socket_connect(const char *address, double timeout_s, Error *err);
/* Whether the other end has closed the connection, or shut down its sending half, even if bytes are still
 * unread. Each operating system has its own implementation. */
bool socket_is_closed(int fd);
