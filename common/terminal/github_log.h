/* Escapes text for the log of a GitHub Actions job. The runner obeys commands in whatever a job prints, and
 * tokpace prints text that comes from builds, servers and commits. */
#pragma once

#include "common/util/buf.h"

/* Under GitHub Actions, changes `text` so that it holds no workflow command. JSON keeps its meaning.
 * Elsewhere it does nothing. */
void github_log_escape(Buf *text);
