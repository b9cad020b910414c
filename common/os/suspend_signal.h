/* Notices when this process is stopped and continued, as by Ctrl-Z and fg, so that what was being timed can
 * be done again. For one thread only. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* After this call, Ctrl-Z does not stop the process. It only records a request, and interrupts any wait. */
void suspend_catch(void);
bool suspend_requested(void);
/* Stops the process, as Ctrl-Z requested, and returns when the process is continued. */
void suspend_now(void);
/* How often the process has been continued. That includes after a SIGSTOP, which cannot be caught. */
size_t suspend_resumes(void);
