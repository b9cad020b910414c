/* TCP sockets. Descriptors are non-blocking, send without delay, and are not inherited. */
#pragma once

#include "common/util/error.h"

#define LOOPBACK "127.0.0.1"

typedef struct {
    int fd;
    bool loopback; /* only this machine can reach it */
    unsigned port;
    char address[80]; /* HOST:PORT */
} Listener;

/* Takes the address, and refuses connections until listener_begin. Port 0 is any free one. Close `fd`
 * afterwards, unless this fails. */
bool listener_bind(Listener *listener, const char *host, unsigned port, Error *err);
bool listener_begin(const Listener *listener, Error *err);
/* -1 if nobody is waiting. */
int listener_accept(const Listener *listener);

/* `address` is HOST:PORT, with an IPv6 host in brackets. Returns -1 on failure. */
int socket_connect(const char *address, double timeout_s, Error *err);
/* Whether the other end has closed it, or only its sending half. Unread bytes make no difference. Each
 * operating system has its own implementation. */
bool socket_is_closed(int fd);
