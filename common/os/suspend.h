/* Notices when this process is stopped and continued, as by Ctrl-Z and fg, so that what was being timed can
 * be done again. For one thread only. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* From here on Ctrl-Z only makes a request, and breaks any wait. */
void suspend_catch(void);
bool suspend_requested(void);
/* Grants the request, and returns when the process is continued. */
void suspend_now(void);
/* Grows whenever the process is continued, also after a SIGSTOP, which cannot be caught. */
size_t suspend_resumes(void);
