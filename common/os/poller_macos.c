/* The poller on macOS, over kqueue. */
#include <fcntl.h>
#include <stdbool.h>
#include <sys/event.h>

#include "common/os/poller.h"

int poller_open(void) {
    int poller = kqueue();
    if (poller >= 0)
        fcntl(poller, F_SETFD, FD_CLOEXEC);
    return poller;
}

/* Each change has its own call of kevent. Deleting a filter that is not there fails, and that would drop any
 * later changes in the same call. */
static void set_filter(int poller, int fd, int16_t filter, bool wanted) {
    struct kevent change = {.ident = (uintptr_t)fd, .filter = filter, .flags = wanted ? EV_ADD : EV_DELETE};
    kevent(poller, &change, 1, NULL, 0, NULL);
}

void poller_watch(int poller, int fd, int events) {
    set_filter(poller, fd, EVFILT_READ, events & POLLIN);
    set_filter(poller, fd, EVFILT_WRITE, events & POLLOUT);
}

size_t poller_ready(int poller, struct pollfd ready[POLLER_BATCH]) {
    struct kevent events[POLLER_BATCH];
    int count = kevent(poller, NULL, 0, events, POLLER_BATCH, &(struct timespec){0});
    size_t found = 0;
    for (int i = 0; i < count; i++) {
        /* kqueue gives one event for reading and one for writing, and the caller expects each descriptor
         * once. */
        size_t at = 0;
        while (at < found && ready[at].fd != (int)events[i].ident)
            at++;
        if (at == found)
            ready[found++] = (struct pollfd){.fd = (int)events[i].ident};
        /* A hang-up or an error counts as readable, because the caller learns of it by reading. */
        bool writable = events[i].filter == EVFILT_WRITE;
        ready[at].revents |= (writable ? POLLOUT : 0) | (!writable || events[i].flags & EV_EOF ? POLLIN : 0);
    }
    return found;
}
