#include "common/terminal/output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

static int failure; /* an errno, or 0 */

/* A closed standard output is replaced by a read-only descriptor, so that writing to it still fails. */
void output_prepare(void) {
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", fd == STDERR_FILENO ? O_WRONLY : O_RDONLY) < 0)
            return;
}

bool output_write(const char *bytes, size_t length) {
    for (size_t done = 0; !failure && done < length;) {
        ssize_t size = write(STDOUT_FILENO, bytes + done, length - done);
        if (size >= 0)
            done += (size_t)size;
        else if (errno == EAGAIN) /* some parent processes pass on a non-blocking pipe */
            poll(&(struct pollfd){.fd = STDOUT_FILENO, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            failure = errno;
    }
    return !failure;
}

bool output_is_open(void) {
    return !failure;
}

bool output_check(Error *err) {
    errno = failure;
    return !failure || failure == EPIPE || FAIL_ERRNO(err, "cannot write to standard output");
}
