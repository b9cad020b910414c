/* GitHub's runner takes commands from whatever a job prints, and we print the words of builds, servers and
 * commits. */
#pragma once

#include "common/base/buf.h"

/* On that runner, changes `text` so that it holds no command. JSON keeps its meaning. */
void job_log_defuse(Buf *text);
