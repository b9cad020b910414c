#include "common/net/socket.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/util/alloc.h"

static int with_options(int fd) {
    if (fd < 0)
        return -1;
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    fcntl(fd, F_SETFL, O_NONBLOCK);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    return fd;
}

static struct addrinfo *resolve(const char *host, const char *port, Error *err) {
    struct addrinfo *found = NULL;
    int failure = getaddrinfo(
        host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, &found);
    if (failure)
        error_set(err, "cannot find %s, port %s: %s", host, port, gai_strerror(failure));
    return failure ? NULL : found;
}

static bool read_bound_address(Listener *listener) {
    union {
        struct sockaddr any;
        struct sockaddr_in four;
        struct sockaddr_in6 six;
    } bound = {0};
    socklen_t size = sizeof bound;
    char host[64];
    if (getsockname(listener->fd, &bound.any, &size) != 0 ||
        getnameinfo(&bound.any, size, host, sizeof host, NULL, 0, NI_NUMERICHOST) != 0)
        return false;
    bool six = bound.any.sa_family == AF_INET6;
    listener->port = ntohs(six ? bound.six.sin6_port : bound.four.sin_port);
    listener->loopback = six ? IN6_IS_ADDR_LOOPBACK(&bound.six.sin6_addr)
                             : ntohl(bound.four.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
    snprintf(listener->address, sizeof listener->address, six ? "[%s]:%u" : "%s:%u", host, listener->port);
    return true;
}

bool listener_bind(Listener *listener, const char *host, unsigned port, Error *err) {
    char service[16];
    snprintf(service, sizeof service, "%u", port);
    struct addrinfo *found = resolve(host, service, err);
    if (!found)
        return false;
    *listener = (Listener){.fd = with_options(socket(found->ai_family, SOCK_STREAM, 0))};
    bool ok = listener->fd >= 0 &&
              setsockopt(listener->fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
              bind(listener->fd, found->ai_addr, found->ai_addrlen) == 0 && read_bound_address(listener);
    if (!ok)
        error_set_errno(err, "cannot listen on %s, port %u", host, port);
    if (!ok && listener->fd >= 0)
        close(listener->fd);
    freeaddrinfo(found);
    return ok;
}

bool listener_begin(const Listener *listener, Error *err) {
    return listen(listener->fd, SOMAXCONN) == 0 || FAIL_ERRNO(err, "cannot listen on %s", listener->address);
}

int listener_accept(const Listener *listener) {
    return with_options(accept(listener->fd, NULL, NULL));
}

/* Sets errno on failure. */
static int connect_to(const struct addrinfo *address, double timeout_s) {
    int fd = with_options(socket(address->ai_family, SOCK_STREAM, 0));
    if (fd < 0 || connect(fd, address->ai_addr, address->ai_addrlen) == 0)
        return fd;
    int failure = errno == EINPROGRESS ? ETIMEDOUT : errno;
    if (errno == EINPROGRESS && poll(&(struct pollfd){fd, POLLOUT, 0}, 1, (int)(1000 * timeout_s)) > 0)
        getsockopt(fd, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){sizeof failure});
    if (failure)
        close(fd);
    errno = failure;
    return failure ? -1 : fd;
}

int socket_connect(const char *address, double timeout_s, Error *err) {
    const char *colon = strrchr(address, ':');
    if (!colon || colon == address || !colon[1]) {
        error_set(err, "'%s' is not HOST:PORT", address);
        return -1;
    }
    size_t length = (size_t)(colon - address);
    bool is_bracketed = *address == '[' && colon[-1] == ']';
    char *host = is_bracketed ? xstrndup(address + 1, length - 2) : xstrndup(address, length);
    struct addrinfo *found = resolve(host, colon + 1, err);
    int fd = -1;
    for (const struct addrinfo *each = found; each && fd < 0; each = each->ai_next) {
        fd = connect_to(each, timeout_s);
        if (fd < 0)
            error_set_errno(err, "cannot connect");
    }
    if (found)
        freeaddrinfo(found);
    free(host);
    return fd;
}
