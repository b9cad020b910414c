/* The workflow files that `init --ci` copies into a repository. */
#pragma once

#include "common/util/buf.h"

/* Writes them under `top`, or none if one exists, and says what was written and what is left to do. `forge`
 * is github or gitlab, in any letter case, and `source` is tokpace's git URL, or NULL. */
bool templates_write(const char *forge, const char *top, const char *source, bool replaces, Buf *report,
                     Error *err);
