/* Tests of the heartbeat, with standard error in a file. */
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "common/terminal/progress_stderr.h"
#include "tests/support/support.h"

TEST(a_silence_is_broken_with_the_latest_status) {
    int ends[2], saved = dup(STDERR_FILENO);
    assert_int_equal(pipe(ends), 0);
    dup2(ends[1], STDERR_FILENO);
    progress_heartbeat_activity("comparing b with a");
    progress_status(&PROGRESS_STDERR, "pp4: 3 pairs");
    progress_heartbeat_start(10);
    poll(&(struct pollfd){.fd = ends[0], .events = POLLIN}, 1, 60000);
    progress_heartbeat_stop();
    dup2(saved, STDERR_FILENO);
    close(saved);
    close(ends[1]);
    char text[256] = "";
    assert_true(read(ends[0], text, sizeof text - 1) > 0);
    close(ends[0]);
    assert_non_null(strstr(text, "] comparing b with a; pp4: 3 pairs\n"));
}

RUN_TESTS(T(a_silence_is_broken_with_the_latest_status))
