/* The Progress that writes to standard error. Status lines appear only if that is a terminal. */
#pragma once

#include "common/util/progress.h"

extern const Progress PROGRESS_STDERR;

/* From start to stop, a line is printed whenever nothing was shown for `period_ms`, on a terminal or not. It
 * has the time since the start, the activity, and the latest status. These calls do not nest. */
void progress_heartbeat_start(int period_ms);
void progress_heartbeat_activity(const char *text);
void progress_heartbeat_stop(void);
