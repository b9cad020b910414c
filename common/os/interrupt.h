/* Turns Ctrl-C, SIGTERM and SIGHUP into a flag, so that work can be saved before the process ends. */
#pragma once

#include <stdbool.h>

/* After this call, those signals only set the flag and interrupt any blocking system call. */
void interrupt_catch(void);
bool interrupt_pending(void);
/* If a signal was caught, kills the process with that signal, as the calling shell expects. */
void interrupt_finish(void);
