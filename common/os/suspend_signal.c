#include "common/os/suspend_signal.h"

#include <signal.h>

static volatile sig_atomic_t requested, resumes;

static void record_signal(int number) {
    requested = number == SIGTSTP;
    if (number == SIGCONT)
        resumes++;
}

static void catch_signal(int number) {
    sigaction(number, &(struct sigaction){.sa_handler = record_signal, .sa_flags = SA_RESTART}, NULL);
}

void suspend_catch(void) {
    struct sigaction before;
    if (sigaction(SIGTSTP, NULL, &before) == 0 && before.sa_handler != SIG_IGN)
        catch_signal(SIGTSTP);
    catch_signal(SIGCONT);
}

bool suspend_requested(void) {
    return requested;
}

void suspend_now(void) {
    signal(SIGTSTP, SIG_DFL);
    raise(SIGTSTP);
    /* If there is no shell to continue the process, the kernel does not stop it, and no SIGCONT comes. The
     * caller has paused its work anyway, so count a resume. */
    record_signal(SIGCONT);
    catch_signal(SIGTSTP);
}

size_t suspend_resumes(void) {
    return (size_t)resumes;
}
