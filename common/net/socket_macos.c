/* The part of socket.h that is particular to macOS. */
#include <sys/event.h>
#include <unistd.h>

#include "common/net/socket.h"

/* EV_EOF is set as soon as the other end closes, while bytes are still unread. */
bool socket_is_closed(int fd) {
    int queue = kqueue();
    if (queue < 0)
        return false;
    struct kevent event = {.ident = (uintptr_t)fd, .filter = EVFILT_READ, .flags = EV_ADD};
    bool closed =
        kevent(queue, &event, 1, &event, 1, &(struct timespec){0}) > 0 && event.flags & (EV_EOF | EV_ERROR);
    close(queue);
    return closed;
}
