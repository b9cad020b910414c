/* Turns Ctrl-C, SIGTERM and SIGHUP into a flag, so that work can be saved before the process ends. */
#pragma once

#include <stdbool.h>

/* From here on the first such signal only sets the flag and breaks any wait. */
void interrupt_catch(void);
bool interrupt_pending(void);
/* If a signal was caught, ends the process by it, as the calling shell expects. */
void interrupt_finish(void);
