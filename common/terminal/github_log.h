/* GitHub's runner takes commands from whatever a job prints, and we print the words of builds, servers and
 * commits. */
#pragma once

#include "common/util/buf.h"

/* On that runner, changes `text` so that it holds no command. JSON keeps its meaning. */
void github_log_escape(Buf *text);
