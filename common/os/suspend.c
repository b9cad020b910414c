#include "common/os/suspend.h"

#include <signal.h>

static volatile sig_atomic_t requested, resumes;

static void note(int number) {
    requested = number == SIGTSTP;
    if (number == SIGCONT)
        resumes++;
}

static void catch_signal(int number) {
    sigaction(number, &(struct sigaction){.sa_handler = note, .sa_flags = SA_RESTART}, NULL);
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
    /* With no shell to continue it, the kernel does not stop it. The caller has paused all the same. */
    note(SIGCONT);
    catch_signal(SIGTSTP);
}

size_t suspend_resumes(void) {
    return (size_t)resumes;
}
