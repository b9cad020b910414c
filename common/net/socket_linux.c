/* The part of socket.h that is particular to Linux. */
#include <poll.h>

#include "common/net/socket.h"

bool socket_is_closed(int fd) {
    return poll(&(struct pollfd){fd, POLLRDHUP, 0}, 1, 0) > 0;
}
