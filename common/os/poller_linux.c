/* The poller on Linux, over epoll. */
#include <sys/epoll.h>

#include "common/os/poller.h"

int poller_open(void) {
    return epoll_create1(EPOLL_CLOEXEC);
}

void poller_watch(int poller, int fd, int events) {
    struct epoll_event wanted = {(events & POLLIN ? EPOLLIN : 0U) | (events & POLLOUT ? EPOLLOUT : 0U),
                                 {.fd = fd}};
    if (epoll_ctl(poller, events ? EPOLL_CTL_MOD : EPOLL_CTL_DEL, fd, &wanted) != 0 && events)
        epoll_ctl(poller, EPOLL_CTL_ADD, fd, &wanted);
}

size_t poller_ready(int poller, struct pollfd ready[POLLER_BATCH]) {
    struct epoll_event events[POLLER_BATCH];
    int count = epoll_wait(poller, events, POLLER_BATCH, 0);
    /* A hang-up or an error counts as readable, because the caller learns of it by reading. */
    for (int i = 0; i < count; i++)
        ready[i] = (struct pollfd){.fd = events[i].data.fd,
                                   .revents = (short)((events[i].events & ~(unsigned)EPOLLOUT ? POLLIN : 0) |
                                                      (events[i].events & EPOLLOUT ? POLLOUT : 0))};
    return count > 0 ? (size_t)count : 0;
}
