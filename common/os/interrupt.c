#include "common/os/interrupt.h"

#include <signal.h>

#include "common/util/alloc.h"

static volatile sig_atomic_t caught;

static void remember(int number) {
    caught = number;
}

void interrupt_catch(void) {
    static const int SIGNALS[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(SIGNALS); i++) {
        struct sigaction action = {.sa_handler = remember}, before;
        /* nohup ignores SIGHUP on purpose. */
        if (sigaction(SIGNALS[i], NULL, &before) == 0 &&
            (SIGNALS[i] != SIGHUP || before.sa_handler != SIG_IGN))
            sigaction(SIGNALS[i], &action, NULL);
    }
}

bool interrupt_pending(void) {
    return caught != 0;
}

void interrupt_finish(void) {
    if (!caught)
        return;
    signal(caught, SIG_DFL);
    raise(caught);
}
